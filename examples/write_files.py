"""Writes the files that the manual's commands use. All are simulated."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

rng = np.random.default_rng(0)
patient = np.arange(250).repeat(4)
age, frailty = rng.integers(30, 90, 250)[patient], rng.normal(size=250)[patient]
marker = rng.normal(size=1000)
risk = 1.5 * marker + (age - 60) / 20 - 1
relapse = np.where(rng.random(1000) < expit(risk + frailty), "yes", "no")
visits = pl.DataFrame(
    {
        "patient": patient,
        "age": age,
        "clinic": rng.choice(["north", "south", "east"], 250)[patient],
        "marker": marker.round(2),
        "relapse": relapse,
    }
)
visits.write_csv("visits.csv")
scores = {"old": expit(0.6 * (risk + rng.normal(0, 1.2, 1000))).round(4), "new": expit(0.85 * risk).round(4)}
visits.select("patient", "clinic", "relapse").with_columns(**scores).write_csv("test.csv")

# Five answers by each of two models to 80 questions.
question, ease = np.arange(80).repeat(5), rng.normal(0, 2, 80).repeat(5)
about = {"question": question, "subject": np.where(question < 40, "algebra", "geometry")}
pl.concat(
    pl.DataFrame({"model": model, **about, "score": (rng.random(400) < expit(ease + skill)).astype(int)})
    for model, skill in {"small": 0, "large": 1}.items()
).write_csv("answers.csv")

# The grades of 40 documents for each of 50 queries, and two systems' scores.
grades = rng.choice(3, (50, 40), p=[0.8, 0.15, 0.05])
Path("qrels.txt").write_text("".join(f"q{q} 0 d{d} {grade}\n" for (q, d), grade in np.ndenumerate(grades)))
for system, noise in {"bm25": 1.5, "dense": 0.8}.items():
    ranked = np.ndenumerate(grades + rng.normal(0, noise, grades.shape))
    Path(f"{system}.run").write_text("".join(f"q{q} Q0 d{d} 0 {score:.5f} {system}\n" for (q, d), score in ranked))

# Three tags of 500 articles.
odds = dict(zip(["sport", "politics", "science"], rng.normal([0, -1, -3], 2, (500, 3)).T, strict=True))
tags = {f"true_{tag}": (rng.random(500) < expit(logit)).astype(int) for tag, logit in odds.items()}
pl.DataFrame(tags | {f"p_{tag}": expit(logit).round(4) for tag, logit in odds.items()}).write_csv("tags.csv")

# A back-test as Nixtla's libraries write it: three shops, 120 cut-offs and three horizons.
parts = []
for shop, size in {"kiosk": 50, "store": 400, "mall": 3000}.items():
    sales = (size * (1 + 0.1 * rng.normal(size=124))).round()
    cutoff, day = np.arange(120).repeat(3), np.arange(120).repeat(3) + np.tile([1, 2, 3], 120)
    forecasts = {"Naive": sales[cutoff], "Mean": size, "Mean-lo-80": 0.872 * size, "Mean-hi-80": 1.128 * size}
    parts.append(pl.DataFrame({"unique_id": shop, "ds": day, "cutoff": cutoff, "y": sales[day], **forecasts}))
pl.concat(parts).write_csv("backtest.csv")

# The height and the weight of 200 people, and a model's predictions of both.
height, weight = rng.normal([170, 70], [10, 12], (200, 2)).T
sizes = {"true_height": height, "true_weight": weight}
sizes |= {"model_height": height + rng.normal(0, 4, 200), "model_weight": weight + rng.normal(0, 8, 200)}
pl.DataFrame(sizes).write_csv("sizes.csv", float_precision=1)

# Deaths among 4,000 patients. The new model ranks them better than the old, but its risks are too extreme.
rng = np.random.default_rng(1)
severity = rng.normal(0, 1.1, 4000)
risks = {"old": expit(0.55 * (severity + rng.normal(0, 1, 4000)) - 2.55), "new": expit(1.3 * severity - 2.95)}
died = (rng.random(4000) < expit(severity - 2.8)).astype(int)
pl.DataFrame({"died": died, **risks}).write_csv("validation.csv", float_precision=5)

# The days until 800 patients relapse or leave the study, and two models' scores and risks.
rng = np.random.default_rng(1)
hazard = rng.normal(0, 0.8, 800)
until_relapse, until_leaving = rng.exponential(2500 * np.exp(-hazard)), rng.uniform(200, 4000, 800)
followed = {"days": np.ceil(np.minimum(until_relapse, until_leaving)).astype(int)}
followed["relapse"] = (until_relapse <= until_leaving).astype(int)
for model, score in {"old": 0.6 * (hazard + rng.normal(0, 0.7, 800)), "new": hazard}.items():
    followed[model] = score
    followed |= {f"{model}_risk_{day}": -np.expm1(-day / 2500 * np.exp(score)) for day in (365, 1825)}
pl.DataFrame(followed).write_csv("followup.csv", float_precision=6)

# Deaths at eight hospitals, which differ in how well the risks fit.
rng = np.random.default_rng(2)
site = np.arange(8).repeat([900, 400, 650, 1200, 300, 800, 500, 1250])
severity = rng.normal(0, 1.1, len(site))
true_risks = expit(rng.normal(1, 0.15, 8)[site] * severity + rng.normal(-2, 0.25, 8)[site])
risks = {"old": expit(0.55 * (severity + rng.normal(0, 1, len(site))) - 1.8), "new": expit(severity - 2)}
hospitals = {"site": np.array(list("ABCDEFGH"))[site], "died": (rng.random(len(site)) < true_risks).astype(int)}
pl.DataFrame(hospitals | risks).write_csv("hospitals.csv", float_precision=5)

# The features of 300 patients, and the days until each relapsed or left the study.
rng = np.random.default_rng(2)
cohort = {"age": rng.normal(60, 10, 300).round(), "nodes": rng.poisson(3, 300), "treated": rng.integers(0, 2, 300)}
hazard = 0.04 * (cohort["age"] - 60) + 0.35 * (cohort["nodes"] - 3) - 0.6 * cohort["treated"]
until_relapse, until_leaving = rng.exponential(2000 * np.exp(-hazard)), rng.uniform(200, 4000, 300)
cohort["days"] = np.ceil(np.minimum(until_relapse, until_leaving)).astype(int)
cohort["relapse"] = (until_relapse <= until_leaving).astype(int)
pl.DataFrame(cohort).write_csv("cohort.csv")

# A judge's grades of two models' answers to 600 questions, of which humans labelled 150. The judge likes long answers.
rng = np.random.default_rng(0)
ease, is_labelled = rng.normal(0, 2, 600), rng.permutation(600) < 150
graded = []
for model, (skill, flattery) in {"brief": (0.8, 0.02), "wordy": (0, 0.45)}.items():
    is_right = rng.random(600) < expit(ease + skill)
    passed = rng.random(600) < np.where(is_right, 0.97, flattery)
    human = pl.Series(np.where(is_labelled, is_right, np.nan), nan_to_null=True).cast(int)
    graded.append(pl.DataFrame({"model": model, "question": range(600), "judge": passed.astype(int), "human": human}))
pl.concat(graded).write_csv("graded.csv")

# Five learners' accuracy on 40 data sets. The network failed on three of them.
rng = np.random.default_rng(3)
ease = rng.normal(1.2, 0.8, 40)
skills = {"boosting": 0.55, "forest": 0.45, "network": 0.3, "linear": 0.05, "neighbours": -0.15}
accuracies = {model: expit(ease + skill + rng.normal(0, 0.25, 40)) for model, skill in skills.items()}
accuracies["network"][[5, 17, 30]] = np.nan
wide = pl.DataFrame({"dataset": [f"set_{number:02}" for number in range(40)], **accuracies}).fill_nan(None)
wide.unpivot(index="dataset", variable_name="model", value_name="accuracy").write_csv("suite.csv", float_precision=3)

# Two training recipes, each run with five seeds, on 2,000 questions. The recipes are equally good.
rng = np.random.default_rng(3)
ease, luck = rng.normal(1, 1.5, 2000), rng.logistic(size=2000)
trained = [
    pl.DataFrame({"model": model, "seed": seed, "question": range(2000)}).with_columns(
        correct=(ease + luck + rng.normal(0, 0.2) + rng.normal(0, 0.5, 2000) > 0).astype(int)
    )
    for model in ("adam", "lion")
    for seed in range(1, 6)
]
pl.concat(trained).write_csv("seeds.csv")

# The probabilities that three runs of a small network and four of a large one give to 1,000 test rows.
spam = rng.random(1000) < 0.4
signal = 2 * (spam - 0.5) + rng.normal(0, 1, 1000)
networks = {
    f"{model}_{seed}": expit(1.5 * (signal + rng.normal(0, noise * rng.uniform(0.85, 1.15), 1000)) - 0.4)
    for model, noise, runs in (("small", 0.8, 3), ("large", 0.4, 4))
    for seed in range(1, runs + 1)
}
pl.DataFrame({"spam": spam.astype(int)} | networks).write_csv("networks.csv", float_precision=4)

# 5,000 loans. The model misses the risk of young part-time workers.
rng = np.random.default_rng(4)
loans = {"age": rng.integers(18, 70, 5000), "amount": rng.integers(5, 200, 5000) * 100}
loans["job"] = rng.choice(["fixed", "part-time", "freelance"], 5000, p=[0.5, 0.35, 0.15])
loans["channel"] = rng.choice(["branch", "web", "phone"], 5000)
usual = rng.normal(-1.8, 1.2, 5000)
is_missed = (loans["age"] <= 25) & (loans["job"] == "part-time")
loans["default"] = np.where(rng.random(5000) < expit(usual + 1.6 * is_missed), "yes", "no")
loans["risk"] = expit(usual)
pl.DataFrame(loans).write_csv("loans.csv", float_precision=4)
print("Wrote the manual's example files, such as visits.csv and test.csv")
