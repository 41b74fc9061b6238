"""The linear expert: a sparse SVM for each node of the label tree."""
