"""The public functions. They read and write the user's files, and leave the work to the layers below."""
