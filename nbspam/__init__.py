"""A naive Bayes spam filter for Chinese and English mail."""
