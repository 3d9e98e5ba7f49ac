# The model of Jones and others (2019) in JAGS, as conditional binomials with vague priors.
# Arguments: a CSV file, its column of thresholds, and a threshold at which to give the two rates.
# Four chains of 7,500 draws give an effective size of some hundreds, which is about the least that would do.
suppressMessages(library(rjags))
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1])
rows <- rows[order(rows$study, rows[[arguments[2]]]), ]
centre <- median(rows[[arguments[2]]])
first <- !duplicated(rows$study)
positives <- cbind(rows$FP, rows$TP)
at_risk <- positives[c(1, seq_len(nrow(rows) - 1)), ]
at_risk[first, ] <- with(rows, cbind(FP + TN, TP + FN))[first, ]

model <- "model {
  for (j in 1:2) {
    above[rows + 1, j] <- 1
    for (r in 1:rows) {
      logit(above[r, j]) <- (effect[study[r], j] - g[r]) / exp(effect[study[r], j + 2])
      positives[r, j] ~ dbin(above[r, j] / above[previous[r], j], at_risk[r, j])
    }
  }
  for (k in 1:studies) {
    effect[k, 1:4] ~ dmnorm(m, precision)
  }
  for (j in 1:4) {
    m[j] ~ dnorm(0, 0.01)
  }
  precision ~ dwish(0.05 * identity, 5)
  logit(rates[1]) <- (m[2] - at) / exp(m[4])
  logit(rates[2]) <- (at - m[1]) / exp(m[3])
}"
data <- list(
  rows = nrow(rows), studies = sum(first), study = cumsum(first), g = log(rows[[arguments[2]]] / centre),
  previous = ifelse(first, nrow(rows) + 1, seq_len(nrow(rows)) - 1), positives = positives, at_risk = at_risk,
  identity = diag(4), at = log(as.numeric(arguments[3]) / centre)
)
inits <- lapply(1:4, function(chain) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
seconds <- system.time({
  chains <- jags.model(textConnection(model), data, inits, n.chains = 4, n.adapt = 1000, quiet = TRUE)
  update(chains, 1000, progress.bar = "none")
  draws <- coda.samples(chains, "rates", 7500, progress.bar = "none")
})[["elapsed"]]
message("Effective size: ", round(min(effectiveSize(draws))))
cat(jsonlite::toJSON(list(seconds = seconds, answer = unname(apply(as.matrix(draws), 2, median))), auto_unbox = TRUE, digits = 8), "\n")
