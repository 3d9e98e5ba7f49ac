# The coverage of the limits of sensitivity and specificity, in a loop over simulated tables.
# Rscript two_by_two_loop.R METHOD REPLICATES N PREVALENCE SENSITIVITY SPECIFICITY
arguments <- commandArgs(TRUE)
given <- as.numeric(arguments[-1])
replicates <- given[1]
truth <- given[4:5]
if (arguments[1] == "epiR") suppressMessages(library(epiR))

mid_p_lower <- function(x, n) {
  if (x == 0) return(0)
  if (x == n) return(0.025^(1 / n))
  uniroot(function(p) pbinom(x, n, p, lower.tail = FALSE) + dbinom(x, n, p) / 2 - 0.025, 0:1, tol = 1e-9)$root
}
limits <- function(hits, totals) {
  if (arguments[1] == "epiR") {
    table <- matrix(c(hits[1], totals[2] - hits[2], totals[1] - hits[1], hits[2]), 2, byrow = TRUE)
    found <- summary(epi.tests(as.table(table)))
    return(as.matrix(found[match(c("se", "sp"), found$statistic), c("lower", "upper")]))
  }
  cbind(mapply(mid_p_lower, hits, totals), 1 - mapply(mid_p_lower, totals - hits, totals))
}

set.seed(1)
covered <- c(0, 0)
seconds <- system.time(for (replicate in seq_len(replicates)) {
  cases <- rbinom(1, given[2], given[3])
  totals <- c(cases, given[2] - cases)
  found <- limits(rbinom(2, totals, truth), totals)
  covered <- covered + (found[, 1] <= truth & truth <= found[, 2])
})[["elapsed"]]
cat(sprintf('{"seconds": %f, "work": %d, "answer": [%s]}\n', seconds, replicates, toString(covered / replicates)))
