from .decisions.loss import Decisions as Decisions
from .decisions.loss import Loss as Loss
from .errors import FitError as FitError
from .estimators.text import TextClassifier as TextClassifier
from .mail.spam_filter import SpamFilter as SpamFilter
