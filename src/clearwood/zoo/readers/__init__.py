"""Users' files as arrays: images in folders and zips, .npz and IDX files, texts and tables."""
