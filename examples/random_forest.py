"""One tree learns wrong labels by heart. In a forest, the other trees outvote it."""

import numpy as np
from sklearn import ensemble

from clearwood import DecisionTreeClassifier, RandomForestClassifier, datasets
from clearwood.model_selection import train_test_split

X, y = datasets.make_binary_classification(n_samples=2000, n_features=6, sep=1.5, seed=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5)
y_train = y_train ^ (np.random.default_rng(0).random(len(y_train)) < 0.1)  # Flip a tenth.

models = {
    "one tree": DecisionTreeClassifier(),
    "forest": RandomForestClassifier(n_estimators=60, random_state=0),
    "scikit-learn": ensemble.RandomForestClassifier(n_estimators=60, random_state=0),
}
accuracy = {
    name: model.fit(X_train, y_train).score(X_test, y_test) for name, model in models.items()
}
print(accuracy)
assert accuracy["forest"] > accuracy["one tree"] + 0.05
assert abs(accuracy["forest"] - accuracy["scikit-learn"]) < 0.015
