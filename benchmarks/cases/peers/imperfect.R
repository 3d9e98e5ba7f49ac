# A review with an imperfect reference standard in JAGS, with dxeval's default priors.
# Usage: Rscript imperfect.R COUNTS.csv DRAWS.csv ITERATIONS
suppressMessages(library(rjags))
arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.csv(arguments[1])[c("TP", "FP", "FN", "TN")])
iterations <- as.integer(arguments[3])

# Rates are sensitivity, specificity, prevalence, and the reference's sensitivity and specificity. Each study's
# three own logits are centred, and the reference's two are not, since a study says little about those.
model <- "model {
  for (k in 1:studies) {
    counts[k, ] ~ dmulti(cells[k, ], patients[k])
    logits[k, 1] ~ dnorm(mu[1], sd[1] ^ -2)
    logits[k, 2] ~ dnorm(mu[2] + rho * sd[2] / sd[1] * (logits[k, 1] - mu[1]), sd[2] ^ -2 / (1 - rho ^ 2))
    logits[k, 3] ~ dnorm(mu[3], sd[3] ^ -2)
    for (j in 1:3) { r[k, j] <- ilogit(logits[k, j]) }
    for (g in 1:2) {
      deviate[k, g] ~ dnorm(0, 1)
      r[k, g + 3] <- ilogit(mu[g + 3] + sd[g + 3] * deviate[k, g])
      both[k, g] <- (1 - omega[g]) * r[k, g] * r[k, g + 3] + omega[g] * min(r[k, g], r[k, g + 3])
    }
    cells[k, 1] <- r[k, 3] * both[k, 1] + (1 - r[k, 3]) * (1 - r[k, 2] - r[k, 5] + both[k, 2])
    cells[k, 2] <- r[k, 3] * (r[k, 1] - both[k, 1]) + (1 - r[k, 3]) * (r[k, 5] - both[k, 2])
    cells[k, 3] <- r[k, 3] * (r[k, 4] - both[k, 1]) + (1 - r[k, 3]) * (r[k, 2] - both[k, 2])
    cells[k, 4] <- r[k, 3] * (1 - r[k, 1] - r[k, 4] + both[k, 1]) + (1 - r[k, 3]) * both[k, 2]
  }
  for (j in 1:5) {
    rate[j] ~ dbeta(a[j], b[j])
    mu[j] <- logit(rate[j])
    sd[j] ~ dnorm(0, scale[j] ^ -2) T(0, )
  }
  for (g in 1:2) { omega[g] ~ dbeta(1, 3) }
  half ~ dbeta(2, 2)
  rho <- 2 * half - 1
  better ~ dbern(step(rate[4] + rate[5] - 1))
}"
inits <- lapply(1:4, function(chain) list(
  .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain, rate = c(0.7, 0.9, 0.3, 0.7, 0.97) + chain / 200,
  sd = c(1, 1, 1, 0.3, 0.3)
))
data <- list(
  counts = counts, patients = rowSums(counts), studies = nrow(counts), better = 1,
  a = c(1, 1, 1, 14, 200), b = c(1, 1, 1, 6, 1), scale = c(1, 1, 1, 0.5, 0.5)
)
chains <- jags.model(textConnection(model), data, inits, n.chains = 4, n.adapt = 1000, quiet = TRUE)
update(chains, iterations %/% 10, progress.bar = "none")
draws <- as.matrix(coda.samples(chains, c("rate", "sd", "rho", "omega"), iterations, thin = 4, progress.bar = "none"))
order <- c(sprintf("rate[%d]", 1:5), sprintf("sd[%d]", 1:5), "rho", sprintf("omega[%d]", 1:2))
write.csv(draws[, order], arguments[2], row.names = FALSE)
