"""Each error measure has its own idea of what is bad."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import truescore as ts

X_train, X_test, y_train, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=42)
predicted = LinearRegression().fit(X_train, y_train).predict(X_test)
print(ts.evaluate(y_test, predicted, metrics=["rmse", "mse", "r2", "mae", "rmsle", "mape", "smape"]))

print("\nRMSLE and SMAPE punish a prediction that is too low more than one as far too high. The truth is 100:")
for guess in (50, 150):
    print(f"  {guess}: RMSLE {ts.metrics.rmsle([100], [guess]):.3f}, SMAPE {ts.metrics.smape([100], [guess]):.3f}")

logged = LinearRegression().fit(X_train, np.log(y_train)).predict(X_test)
print("\nA model of the target's logarithm is scored with the logarithm undone, to be comparable:")
print(ts.evaluate(np.log(y_test), logged, log_target="log").summary()["summary"])
