"""The likelihoods that `BayesClassifier(density=[...])` knows by name, and model files by word."""

# A line for each class: its word in model files, its place in this package, and its names.
CATALOG: dict[str, tuple[str, tuple[str, ...]]] = {
    "shapes": ("mixture_discriminant:MixtureDiscriminantLikelihood", ("lda", "t_qda", "mda")),
}
