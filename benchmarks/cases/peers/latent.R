# The latent class model in JAGS, summed over each patient's class. Argument: a JSON file of counts and priors.
# Its work is the bulk ESS of its worst rate, which the caller finds from the draws.
suppressMessages(library(rjags))
arguments <- commandArgs(TRUE)
data <- jsonlite::fromJSON(arguments[1])
model <- "model {
  for (h in 1:populations) {
    prevalence[h] ~ dbeta(1, 1)
    chance[h, 1:patterns] <- prevalence[h] * diseased + (1 - prevalence[h]) * healthy
    counts[h, ] ~ dmulti(chance[h, 1:patterns], n[h])
  }
  for (k in 1:patterns) {
    diseased[k] <- prod(results[k, ] * sensitivity + (1 - results[k, ]) * (1 - sensitivity))
    healthy[k] <- prod(results[k, ] * (1 - specificity) + (1 - results[k, ]) * specificity)
  }
  for (j in 1:tests) {
    sensitivity[j] ~ dbeta(shapes[1, j], shapes[2, j])
    specificity[j] ~ dbeta(shapes[1, tests + j], shapes[2, tests + j])
  }
  upright ~ dinterval(sum(sensitivity) + sum(specificity), tests)
}"
data <- c(data, with(data, list(
  populations = nrow(counts), patterns = ncol(counts), tests = ncol(results), n = rowSums(counts), upright = 1
)))
starts <- lapply(1:4, function(seed) list(
  sensitivity = rep(0.7, data$tests), specificity = rep(0.8, data$tests),
  .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed
))
seconds <- system.time({
  chains <- jags.model(textConnection(model), data, starts, n.chains = 4, n.adapt = 500, quiet = TRUE)
  draws <- coda.samples(chains, c("prevalence", "sensitivity", "specificity"), 10000, progress.bar = "none")
})[["elapsed"]]
write.csv(as.matrix(draws), arguments[2], row.names = FALSE)
cat(jsonlite::toJSON(list(seconds = seconds), auto_unbox = TRUE), "\n")
