"""The importance scorer that fits a scikit-learn style estimator in every round."""
