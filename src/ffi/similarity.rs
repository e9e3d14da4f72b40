//! All pairs: the matrix of scores between queries and rows.
