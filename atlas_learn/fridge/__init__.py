"""The fridge carry: one network that lifts, walks and sets down, grown out of the walker."""
