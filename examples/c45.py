"""C4.5 takes categories and gaps as they are, and prunes what only fits the noise."""

from sklearn import tree

from clearwood import C45Classifier, datasets, export
from clearwood.model_selection import train_test_split

customers = datasets.make_customers(n_samples=3000, seed=0)  # 5% of its labels are wrong.
X, y = customers.drop("churn"), customers["churn"]
numbers = X.to_dummies(["region", "contract", "payment"]).to_numpy()  # For scikit-learn.
X_train, X_test, numbers_train, numbers_test, y_train, y_test = train_test_split(X, numbers, y)

model = C45Classifier().fit(X_train, y_train)
print(export.to_text(model))
reference = tree.DecisionTreeClassifier(criterion="entropy", random_state=0)
reference.fit(numbers_train, y_train)

ours, theirs = model.score(X_test, y_test), reference.score(numbers_test, y_test)
print(f"C4.5: accuracy {ours:.3f} with {model.get_n_leaves()} leaves")
print(f"scikit-learn, unpruned: accuracy {theirs:.3f} with {reference.get_n_leaves()} leaves")
assert ours > max(theirs, 0.93)
assert model.get_n_leaves() < reference.get_n_leaves() / 4
