"""How well a model or a method does on a labelled corpus."""
