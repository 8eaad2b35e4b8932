"""The `train` stage: each module is one family of learners."""
