"""The data set that learners train on: reading, labels, splits and storage. It knows nothing of networks."""
