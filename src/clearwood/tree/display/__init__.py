"""A tree for people: in words (`text`), and as a picture that folds (`picture`)."""
