# One table by epiR, as a user's script would do it: Rscript two_by_two.R TP FP FN TN [FOLDER]
# With a folder, it also writes the estimates and draws the two figures of our report.
suppressMessages(library(epiR))
arguments <- commandArgs(TRUE)
counts <- as.numeric(arguments[1:4])
found <- summary(epi.tests(as.table(matrix(counts, 2, byrow = TRUE)), method = "exact"))
rownames(found) <- found$statistic
if (length(arguments) > 4) {
  write.csv(found, file.path(arguments[5], "epir.csv"))
  for (device in c("svg", "pdf")) {
    get(device)(file.path(arguments[5], paste0("post_test.", device)), 6.5, 4.4)
    before <- seq(0.001, 0.999, length.out = 121)
    plot(0:1, 0:1, type = "l", xlab = "Pre-test probability", ylab = "Post-test probability")
    for (ratio in c("lr.pos", "lr.neg")) {
      after <- sapply(found[ratio, c("est", "lower", "upper")], function(lr) plogis(qlogis(before) + log(lr)))
      polygon(c(before, rev(before)), c(after[, 2], rev(after[, 3])), col = "#0072B226", border = NA)
      lines(before, after[, 1])
    }
    dev.off()
    get(device)(file.path(arguments[5], paste0("flow.", device)), 6.5, 2.2)
    par(mar = rep(0, 4))
    plot.new()
    x <- c(0.5, 0.25, 0.75, 0.25, 0.75)
    y <- c(0.85, 0.5, 0.5, 0.15, 0.15)
    rect(x - 0.2, y - 0.1, x + 0.2, y + 0.1)
    text(x, y, c(sum(counts), sum(counts[1:2]), sum(counts[3:4]), toString(counts[1:2]), toString(counts[3:4])))
    arrows(x[c(1, 1, 2, 3)], y[c(1, 1, 2, 3)] - 0.1, x[-1], y[-1] + 0.1, length = 0.05)
    dev.off()
  }
}
cat(unlist(found[c("se", "sp"), c("est", "lower", "upper")]), "\n")
