# Obuchowski and Rockette's test of two modalities, by a plain jackknife: Rscript readers.R FILE
data <- read.csv(commandArgs(TRUE)[1])
analyse <- function() {
  ratings <- tapply(data$rating, data[c("modality", "reader", "case")], identity)
  ill <- tapply(data$disease, data$case, max) == 1
  auc <- function(x, ill) (mean(rank(x)[ill]) - (sum(ill) + 1) / 2) / sum(!ill)
  gaps <- function(kept) {
    aucs <- apply(ratings[, , kept], 1:2, auc, ill[kept])
    aucs[1, ] - aucs[2, ]
  }
  n <- length(ill)
  whole <- gaps(seq_len(n))
  covariance <- cov(t(sapply(-seq_len(n), gaps))) * (n - 1)^2 / n
  readers <- length(whole)
  d <- var(whole) + readers * max(mean(covariance[upper.tri(covariance)]), 0)
  se <- sqrt(d / readers)
  c(mean(whole), se, 2 * pt(-abs(mean(whole)) / se, (readers - 1) * d^2 / var(whole)^2))
}
invisible(analyse())
seconds <- system.time(for (run in 1:3) answer <- analyse())[["elapsed"]] / 3
cat(sprintf('{"seconds": %f, "answer": [%s]}\n', seconds, toString(sprintf("%.12f", answer))))
