"""Which features tell people apart. The scikit-learn estimators are in `estimators`."""
