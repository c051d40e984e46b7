"""What a column's name says that it holds. A name is a hint: each check also asks the values."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDS = word_set("id ids uuid guid key idx nr row serial record pid uid mrn rowname rownames rowid rownum seqn")
# These also end the names of measurements, as in price_index, so they count alone or after what they number.
_NUMBERING = word_set("index no num number code name")
_NUMBERED = word_set("row line obs observation case record sample serial order invoice item ticket entry seq")
_INDIVIDUALS = word_set(
    "patient customer subject subj user client person participant account member individual respondent student pupil "
    "child employee worker player speaker volunteer donor household family animal rat mouse chick pig cow dog bird "
    "plant tree litter device machine engine"
)
# Followed over time these name a series. In a cross-section they are ordinary categories.
_SERIES = word_set(
    "country nation state province region county district city town store shop branch outlet firm company ticker "
    "symbol stock series station site sensor meter school hospital clinic team sku product iso"
)
_CATEGORIES = word_set(
    "type kind category cat class zip zipcode postcode postal plz treatment trt treat dose variety genotype species "
    "breed brand make model method recipe condition level factor block rep replicate status colour color occupation "
    "industry sector department dept segment channel fertiliser fertilizer"
)
_BANDS = word_set("band bin binned bucket bracket tier grade decile quantile quintile percentile range rating")
_CALENDAR = word_set("year yr quarter qtr month week day date hour timestamp datetime")
_OCCASIONS = _CALENDAR | word_set("time t period wave visit occasion session round trial step cycle minute age season")
_QUANTITIES = _OCCASIONS | word_set(
    "price cost amount income salary revenue sale population pop count total size area sqft length height width depth "
    "weight mass volume distance km mile mileage odometer altitude elevation temperature temp pressure speed dose "
    "score rank duration elapsed second ms cm mm kg frequency wavelength epoch iteration quantity qty value"
)
_PAST = word_set(
    "lag lagged prev previous prior yesterday ago earlier past baseline rolling roll moving trailing ewm ewma ema sma"
)
_OUTCOMES = word_set("target label outcome leak leaky leaked after post final actual future next lead tomorrow")
_PREDICTIONS = word_set("pred prediction predicted prob proba probability yhat hat logit forecast fitted oof")
# Features are called so too, as credit_score is.
_MODELS = word_set(
    "p score risk model confidence conf estimate output baseline champion challenger xgb xgboost lgb lgbm lightgbm "
    "catboost gbm rf forest logreg lr glm svm knn mlp nn"
)
# What pandas, polars, R and Spark call row numbers that were saved without a name.
_BLANK = re.compile(r"|unnamed: ?\d+(\.\d+)?|\.\.\.1|level_0|__index_level_\d+__|_c0|#")


def words_of(name: str) -> list[str]:
    """Split a name into its lower-case words, also at the capitals of camelCase."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _among(word: str, known: frozenset[str]) -> bool:
    """Say whether a word, or its singular, is one of the `known` words."""
    return word in known or (len(word) > 3 and word.removesuffix("s") in known)


def _has_word(name: str, known: frozenset[str]) -> bool:
    """Say whether any word of a name, or its singular, is one of the `known` words."""
    return any(_among(word, known) for word in words_of(name))


def _subject(name: str) -> str:
    """Return the word for what a column names: "patient" for PatientID and patient_no, but "age" for patient_age."""
    words = [word for word in words_of(name) if word not in _IDS | _NUMBERING]
    if not words:
        return ""
    stem = re.sub("(id|no|code|name)$", "", words[-1])
    return stem if stem in _INDIVIDUALS | _SERIES else words[-1]


def like_id(name: str) -> bool:
    """Say whether a name suggests ids or row numbers."""
    words = words_of(name)
    if _BLANK.fullmatch(name.strip().lower()):
        return True
    if not words:
        return False
    if words[-1] in _IDS or words[0] == "id":
        return True
    things = _NUMBERED | _INDIVIDUALS | _SERIES
    if words[-1] in _NUMBERING:
        return len(words) == 1 or (words[-2] in things and words[-2:] != ["stock", "index"])
    return words[-1].endswith("id") and words[-1].removesuffix("id") in things


def like_individual(name: str) -> bool:
    """Say whether a name suggests people, animals or devices, which may each have several rows."""
    return _subject(name) in _INDIVIDUALS or words_of(name) == ["id"]


def like_series(name: str) -> bool:
    """Say whether a name suggests things that are followed over time, such as stores or countries."""
    return _subject(name) in _SERIES


def like_category(name: str) -> bool:
    """Say whether a name suggests categories or bands, even if they are numbered."""
    return _subject(name) in _CATEGORIES | _BANDS


def like_band(name: str) -> bool:
    """Say whether a name suggests a binned quantity, such as a decile or tier."""
    return _has_word(name, _BANDS)


def like_calendar(name: str) -> bool:
    """Say whether a name suggests a date or a part of one."""
    return _subject(name) in _CALENDAR


def like_occasion(name: str) -> bool:
    """Say whether a name suggests a time, or a numbered occasion such as a visit."""
    return _has_word(name, _OCCASIONS)


def like_quantity(name: str) -> bool:
    """Say whether a name has a word for something that is measured or counted."""
    return _has_word(name, _QUANTITIES)


def like_outcome(name: str) -> bool:
    """Say whether a name suggests the target, or something that is known only after it."""
    return _has_word(name, _OUTCOMES)


def like_prediction(name: str) -> bool:
    """Say whether a name has a word that is used for predictions and little else."""
    return _has_word(name, _PREDICTIONS)


def like_model_output(name: str) -> bool:
    """Say whether a name could be that of a model or its output."""
    return _has_word(name, _PREDICTIONS | _MODELS)


def like_past(name: str) -> bool:
    """Say whether a name suggests an earlier value, such as a lag or a rolling mean.

    The word "last" needs a period, since last_payment may well come after the outcome, as may days_past_due.
    """
    words = words_of(name)
    if "due" in words:
        return False
    if "last" in words and _has_word(name, _OCCASIONS - {"date", "time", "timestamp"}):
        return True
    return _has_word(name, _PAST) or bool(re.search(r"(?<![a-z])(t-|tm|t_minus_?|ma_?|shift_?)\d", name.lower()))


def like_entity(name: str) -> bool:
    """Say whether a name suggests individuals, series or ids."""
    return like_individual(name) or like_series(name) or like_id(name)
