import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model as peer
from sklearn.feature_extraction.text import TfidfVectorizer

from clearwood import DecisionTreeClassifier, LinearRegression, LogisticRegression, export
from clearwood.derived import dual_ascent, vocabulary
from clearwood.derived.sparse import side_by_side
from clearwood.derived.tokens import words_of
from clearwood.derived.vocabulary import Vocabulary, common_terms, tf_idf
from clearwood.errors import DataError, ParameterError


def dense(rows):
    matrix = sparse.csr_matrix((rows.values, rows.columns, rows.starts), (rows.n_rows, rows.width))
    return matrix.toarray()


def matrix_of(texts):
    terms, rarity = common_terms(texts, 2, 10_000)
    return tf_idf(Vocabulary(terms).count(texts), rarity), terms


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t BUY, it's 2nd-rate!", ["don't", "buy", "it", "s", "2nd", "rate"]),
        ("Cafe\u0301 CAFÉ", ["café", "café"]),
        ("我要iPhone退款。", ["我", "要", "iphone", "退", "款"]),
        ("コーヒーが好き", list("コーヒーが好き")),
        ("हिन्दी भाषा 환불 요청", ["हिन्दी", "भाषा", "환불", "요청"]),
        ("?!", []),
        (None, []),
    ],
)
def test_words(text, words):
    found, lengths = words_of(pl.Series([text], dtype=pl.String))
    assert found.to_list() == words and lengths.tolist() == [len(words)]


def test_tf_idf_is_scikit_learns_but_for_the_share_of_pairs(orders, monkeypatch):
    monkeypatch.setattr(vocabulary, "SHARE_OF_PAIRS", 1)
    monkeypatch.setattr(vocabulary, "BLOCK_TEXTS", 70)
    texts = orders[0]["review"][:300]
    ours, terms = matrix_of(texts)
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    expected = theirs.fit_transform(texts.to_list()).toarray()
    assert set(terms) == set(theirs.vocabulary_)
    np.testing.assert_allclose(dense(ours), expected[:, [theirs.vocabulary_[t] for t in terms]])
    np.testing.assert_array_equal(dense(side_by_side([ours, ours])), np.tile(dense(ours), 2))


@pytest.mark.parametrize("loss", [dual_ascent.SQUARED, dual_ascent.LOGISTIC, dual_ascent.SOFTMAX])
def test_dual_ascent_reaches_scikit_learns_minimum(loss, orders, monkeypatch):
    monkeypatch.setattr(dual_ascent, "TOLERANCE", 1e-9)
    monkeypatch.setattr(dual_ascent, "MOST_PASSES", 500)
    matrix, _ = matrix_of(orders[0]["review"][:200])
    y, weight = orders[1][:200], np.random.default_rng(0).uniform(0.2, 3, 200)
    model = peer.LogisticRegression(C=5, fit_intercept=False, tol=1e-10, max_iter=1000)
    if loss == dual_ascent.SQUARED:
        model, targets = peer.Ridge(1 / 5, fit_intercept=False), y[:, None].copy()
    elif loss == dual_ascent.LOGISTIC:
        y, targets = y > 0, 1.0 * (y[:, None] > 0)
    else:
        y = np.digitize(y, [-1, 1])
        targets = np.eye(3)[y]
    problem, start = dual_ascent.Problem(matrix, targets, weight, loss), np.zeros(targets.shape[1])
    ours = dual_ascent.solve(problem, np.arange(200), start, np.full(matrix.width, 5.0))
    theirs = model.fit(dense(matrix), y, sample_weight=weight).coef_
    np.testing.assert_allclose(ours.T, np.atleast_2d(theirs), atol=1e-4)


def test_a_tree_asks_for_a_word_and_for_a_pair_of_chinese_characters(orders):
    X = orders[0].select("review")
    y = X["review"].str.contains("Refund")
    tree = DecisionTreeClassifier(derive=True).fit(X, y)
    assert "review contains 'refund'" in export.to_text(tree)
    later = pl.DataFrame({"review": ["a REFUND, please", "refunded", None, ""]})
    assert tree.predict(later).tolist() == [True, False, False, False]

    drawn = np.random.default_rng(0).choice(list("退款我要很好的了不是"), (600, 12))
    X = pl.DataFrame({"评论": ["".join(row) for row in drawn]})
    tree = DecisionTreeClassifier(derive=True).fit(X, X["评论"].str.contains("退款"))
    assert "评论 contains '退款'" in export.to_text(tree) and tree.get_n_leaves() == 2


def test_the_words_that_mattered_add_up_to_the_score(orders):
    X, y = orders
    model = LinearRegression(derive=True).fit(X, y)
    score = model.schema_.derived[-1]
    word, weight = score.strongest()[0]
    assert word == "refund" and weight < 0 and "refund" in str(model.describe())

    text = "word1 word2 refund unheard"
    rows = pl.concat([X[:1]] * 2).with_columns(review=pl.Series([text, None]))
    terms, shares = score.shares(text)
    np.testing.assert_allclose(shares.sum(), -np.diff(model.predict(rows))[0])
    assert terms[shares.argmin()] == "refund"
    leading = score.leading_terms(rows["review"], np.zeros(2, int), -np.ones(2), n=1)
    assert leading == [["refund"], []]


def test_two_texts_that_say_the_same_are_not_counted_twice(orders):
    X, y = orders
    X = X.with_columns(title=X["review"].str.replace("word", "other"))
    assert LinearRegression(derive=True).fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.85


def test_words_are_learnt_beside_a_far_stronger_column(orders):
    X = orders[0].select("review", group=(pl.col("size") > 0).cast(pl.String))
    refund = X["review"].str.contains("Refund").to_numpy()
    y = 30 * (X["group"] == "true").to_numpy() + refund
    model = LinearRegression(derive=True).fit(X[:1200], y[:1200])
    assert np.std(model.predict(X[1200:]) - y[1200:]) < refund.std() / 2


def test_the_setting_settles_what_is_text():
    X = pl.DataFrame({"say": ["good one", "bad one", "good thing", "bad thing"] * 10})
    y = X["say"].str.contains("good")
    assert LogisticRegression(derive=True).fit(X, y).schema_.columns[0].kind == "category"
    model = LogisticRegression(derive={"say": "text"}).fit(X, y)
    assert model.predict([["so good"], ["so bad"]]).tolist() == [True, False]
    with pytest.raises(DataError, match="'say' held text"):
        model.predict([[3.0]])
    for wrong, words in [({"sai": "text"}, "'say'"), ({"say": "prose"}, "'text'"), ("all", "dict")]:
        with pytest.raises(ParameterError, match=words):
            LogisticRegression(derive=wrong).fit(X, y)
    with pytest.raises(ParameterError, match="holds no strings"):
        LogisticRegression(derive={0: "text"}).fit(np.eye(40), y)
