"""What all the zoo's models can use: settings, files, pictures, blocks and classifiers' parts."""
