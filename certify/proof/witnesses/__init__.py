"""The kinds of witness, one argument a file. `certify.proof.kinds` lists them."""
