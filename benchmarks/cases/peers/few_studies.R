# The bivariate model in JAGS, with dxeval's prior for few studies. Argument: a CSV file.
# Its work is its precision: one over the Monte Carlo variance of the mean logits' 95% limits, from batches of draws.
suppressMessages(library(rjags))
rows <- read.csv(commandArgs(TRUE)[1])
model <- "model {
  for (k in 1:studies) {
    first[k] ~ dnorm(mu[1], sd[1] ^ -2)
    second[k] ~ dnorm(mu[2] + rho * sd[2] / sd[1] * (first[k] - mu[1]), sd[2] ^ -2 / (1 - rho ^ 2))
    tp[k] ~ dbin(ilogit(first[k]), diseased[k])
    tn[k] ~ dbin(ilogit(second[k]), healthy[k])
  }
  for (j in 1:2) {
    mu[j] ~ dnorm(0, 1 / 9)
    sd[j] ~ dgamma(2, 2)
  }
  half ~ dbeta(2, 2)
  rho <- 2 * half - 1
}"
data <- with(rows, list(studies = length(TP), tp = TP, tn = TN, diseased = TP + FN, healthy = TN + FP))
batches <- 100
seconds <- system.time({
  chain <- jags.model(textConnection(model), data, list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1), quiet = TRUE)
  draws <- as.matrix(coda.samples(chain, "mu", 4000 * batches, progress.bar = "none"))
})[["elapsed"]]
limits <- function(part) as.vector(apply(part, 2, quantile, c(0.025, 0.975)))
each <- sapply(split(seq_len(nrow(draws)), gl(batches, nrow(draws) / batches)), function(at) limits(draws[at, ]))
work <- batches / mean(apply(each, 1, var))
cat(jsonlite::toJSON(list(seconds = seconds, answer = limits(draws), work = work), auto_unbox = TRUE, digits = 8), "\n")
