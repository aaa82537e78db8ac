"""The fridge carry: one policy that lifts, walks and sets down, grown out of the walker."""
