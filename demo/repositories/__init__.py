"""Each module here is one repository, named after it, with a function `write(history)`."""
