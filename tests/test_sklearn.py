import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from hmilkit.sklearn import HMILClassifier, HMILEmbedder, HMILRegressor

SMALL = {"width": 16, "members": 1, "epochs": 25, "learning_rate": 0.02}
X = [{"tags": ["any", "abc"[at % 3]], "n": at % 5} for at in range(90)]
y = np.array([document["tags"][1] for document in X])


def test_cross_validation():
    assert cross_val_score(HMILClassifier(**SMALL), X, y, cv=2).min() > 0.95
    assert cross_val_score(HMILRegressor(**SMALL), X, [document["n"] for document in X], cv=2).min() > 0.8


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(HMILEmbedder(**SMALL), LogisticRegression())
    search = GridSearchCV(pipeline, {"hmilembedder__drop": [["tags"], ["n"]]}, cv=2).fit(X, y)
    assert search.best_params_ == {"hmilembedder__drop": ["n"]}
    assert len(search.best_estimator_[0].get_feature_names_out()) == 16


def test_joblib_round_trip(tmp_path):
    fitted = HMILClassifier(**SMALL).fit(np.array(X), y)
    joblib.dump(fitted, tmp_path / "estimator")
    np.testing.assert_array_equal(
        joblib.load(tmp_path / "estimator").predict_proba(X), fitted.predict_proba(X)
    )
    assert fitted.classes_.tolist() == ["a", "b", "c"]
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_an_indicator_matrix_gives_one_back_even_with_an_unused_column():
    indicators = np.stack([y == "a", np.zeros(len(y), bool), y != "c"], 1).astype(int)
    np.testing.assert_array_equal(HMILClassifier(**SMALL).fit(X, indicators).predict(X), indicators)
