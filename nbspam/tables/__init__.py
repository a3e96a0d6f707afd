"""Tables as people save them: labelled texts, and rows of features for the Gaussian method."""
