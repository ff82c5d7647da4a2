"""ID3 gives each category a branch, and splits where the entropy falls most."""

from sklearn import tree

from clearwood import ID3Classifier, datasets, debug, explain, export

users = datasets.load_app_users()
X, y = users.drop("活跃"), users["活跃"]
model = ID3Classifier().fit(X, y)
print(explain.split(model, X, y))
print(export.to_text(model))
assert model.node_count_ == 8
assert model.score(X, y) == 1

# scikit-learn has no branch for each category. On numbers, ID3 is its tree with entropy.
X, y = datasets.make_binary_classification(n_samples=600, sep=1.5, seed=0)
reference = tree.DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=0)
result = debug.compare(ID3Classifier(max_depth=3), reference, X, y)
print(result)
assert result.agreement == 1
