"""Speed and memory, beside the peers. `make bench` runs every part, and `make bench PARTS=hull` one."""
