"""The names that __init__.py imports on first use, for type checkers and editors."""

from clearwood import datasets as datasets
from clearwood import debug as debug
from clearwood import errors as errors
from clearwood import explain as explain
from clearwood import export as export
from clearwood import families as families
from clearwood import forms as forms
from clearwood import metrics as metrics
from clearwood import model_selection as model_selection
from clearwood import nn as nn
from clearwood import report as report
from clearwood import zoo as zoo
from clearwood.base import BaseEstimator as BaseEstimator
from clearwood.drift import check as check
from clearwood.models.additive import AdditiveClassifier as AdditiveClassifier
from clearwood.models.additive import AdditiveRegressor as AdditiveRegressor
from clearwood.models.blend import BlendClassifier as BlendClassifier
from clearwood.models.blend import BlendRegressor as BlendRegressor
from clearwood.models.boosting import GradientBoostingClassifier as GradientBoostingClassifier
from clearwood.models.boosting import GradientBoostingRegressor as GradientBoostingRegressor
from clearwood.models.forests import RandomForestClassifier as RandomForestClassifier
from clearwood.models.forests import RandomForestRegressor as RandomForestRegressor
from clearwood.models.kmeans import KMeans as KMeans
from clearwood.models.linear import LinearRegression as LinearRegression
from clearwood.models.linear import LinearRegressionGD as LinearRegressionGD
from clearwood.models.linear import LogisticRegression as LogisticRegression
from clearwood.models.mlp import MLPClassifier as MLPClassifier
from clearwood.models.mlp import MLPRegressor as MLPRegressor
from clearwood.models.trees import C45Classifier as C45Classifier
from clearwood.models.trees import DecisionTreeClassifier as DecisionTreeClassifier
from clearwood.models.trees import DecisionTreeRegressor as DecisionTreeRegressor
from clearwood.models.trees import ID3Classifier as ID3Classifier
from clearwood.models.wrappers import CalibratedClassifier as CalibratedClassifier
from clearwood.models.wrappers import IntervalRegressor as IntervalRegressor
from clearwood.models.wrappers import LogTargetRegressor as LogTargetRegressor
from clearwood.models.wrappers import ThresholdClassifier as ThresholdClassifier
from clearwood.store import load as load
from clearwood.store import save as save
from clearwood.table import read_table as read_table
from clearwood.workflow.training import train as train

__version__: str
