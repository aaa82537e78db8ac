"""The fridge task: one policy, warm-started from `walk`, lifts, carries and sets down a fridge."""
