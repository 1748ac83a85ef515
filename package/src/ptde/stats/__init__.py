"""The statistics: arrays in, named results out. None knows of AnnData, files or threads."""
