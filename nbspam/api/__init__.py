"""The verbs that commands and programs call: one for each thing that a user does with a model file."""
