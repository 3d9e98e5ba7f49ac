# A whole job as a user's script would do it: read the file, estimate, write a table, and draw the figures of
# dxeval's report as SVG and PDF. Rscript jobs.R JOB FILE FOLDER
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[2])

figure <- function(name, draw, panels = 1, height = 4.2) {
  for (device in c("svg", "pdf")) {
    get(device)(file.path(arguments[3], paste0(name, ".", device)), 6.5, height)
    par(mfrow = c(1, panels), mar = c(4, 6, 1, 1), cex = 0.6)
    draw()
    dev.off()
  }
}
roc_frame <- function() plot(0:1, 0:1, type = "l", col = "grey", xlab = "1 - specificity", ylab = "Sensitivity")
forest <- function(limits, labels, axis) {
  at <- rev(seq_along(labels))
  plot(limits[, 1], at, xlim = range(limits), yaxt = "n", ylab = "", xlab = axis, pch = 19)
  segments(limits[, 2], at, limits[, 3], at)
  axis(2, at, labels, las = 1)
}

review <- function() {
  suppressMessages(library(lme4))
  fit <- function(kept) {
    long <- with(kept, data.frame(study, arm = rep(c("a", "b"), each = nrow(kept)), right = c(TP, TN), wrong = c(FN, FP)))
    suppressWarnings(suppressMessages(glmer(cbind(right, wrong) ~ 0 + arm + (0 + arm | study), long, binomial)))
  }
  model <- fit(rows)
  centre <- fixef(model)
  within <- as.matrix(vcov(model))
  left_out <- lapply(seq_len(min(nrow(rows), 15)), function(k) coef(summary(fit(rows[-k, ]))))
  figure("summary_roc", function() {
    roc_frame()
    with(rows, points(FP / (FP + TN), TP / (TP + FN)))
    circle <- 2.45 * cbind(cos(0:100 * pi / 50), sin(0:100 * pi / 50))
    for (covariance in list(within, within + VarCorr(model)$study)) {
      edge <- plogis(t(centre + t(circle %*% chol(covariance))))
      lines(1 - edge[, 2], edge[, 1])
    }
  })
  exact <- function(x, y) cbind(x / (x + y), qbeta(0.025, x, y + 1), qbeta(0.975, x + 1, y))
  for (page in split(rows, ceiling(seq_len(nrow(rows)) / 55))) {
    figure(paste0("forest_", page$study[1]), panels = 2, height = 1 + nrow(page) / 7, function() with(page, {
      forest(exact(TP, FN), paste(study, TP, FP, FN, TN), "Sensitivity")
      forest(exact(TN, FP), study, "Specificity")
    }))
  }
  figure("leave_one_out", panels = 2, function() for (arm in 1:2) {
    limits <- t(sapply(left_out, function(each) plogis(each[arm, 1] + c(0, -2, 2) * each[arm, 2])))
    forest(limits, rows$study[seq_along(left_out)], "Without it")
  })
  figure("funnel", function() with(rows, {
    x <- sqrt(1 / (TP + FN) + 1 / (FP + TN)) / 2
    y <- log((TP + 0.5) * (TN + 0.5) / (FP + 0.5) / (FN + 0.5))
    plot(y, x)
    lines(fitted(lm(y ~ x, weights = x^-2)), x)
  }))
  plogis(centre)
}

roc_study <- function() {
  suppressMessages(library(pROC))
  curves <- lapply(rows[c("a", "b")], function(x) roc(rows$disease, x, direction = "<", quiet = TRUE))
  print(list(lapply(curves, ci.auc), roc.test(curves$a, curves$b)))
  figure("roc", function() {
    roc_frame()
    for (curve in curves) lines(1 - curve$specificities, curve$sensitivities)
  })
  figure("distributions", panels = 2, function() for (curve in curves) {
    hist(curve$controls, freq = FALSE, xlim = range(curve$predictor), main = "")
    hist(curve$cases, freq = FALSE, add = TRUE, col = "#0072B280")
  })
  figure("thresholds", panels = 2, function() for (curve in curves) {
    matplot(curve$thresholds, cbind(curve$sensitivities, curve$specificities), type = "l")
  })
  sapply(curves, auc)
}

readers <- function() {
  suppressMessages(library(pROC))
  curves <- by(rows, rows[c("reader", "modality")], function(x) roc(x$disease, x$rating, direction = "<", quiet = TRUE))
  aucs <- matrix(sapply(curves, auc), ncol = 2)
  # DeLong's components give Obuchowski and Rockette's covariances.
  placements <- function(curve) outer(curve$cases, curve$controls, function(x, y) (x > y) + (x == y) / 2)
  scores <- lapply(curves, placements)
  covariance <- Reduce(`+`, lapply(c(rowMeans, colMeans), function(means) {
    gaps <- sapply(scores, means) %*% rbind(diag(nrow(aucs)), -diag(nrow(aucs)))
    cov(gaps) / nrow(gaps)
  }))
  print(sqrt(var(aucs[, 1] - aucs[, 2]) / nrow(aucs) + max(mean(covariance[upper.tri(covariance)]), 0)))
  figure("roc", panels = 2, function() for (modality in 1:2) {
    roc_frame()
    for (curve in curves[, modality]) lines(1 - curve$specificities, curve$sensitivities)
  })
  figure("readers", function() matplot(t(aucs), type = "b", ylab = "AUC"))
  colMeans(aucs)
}

cohort <- function() {
  suppressMessages({ library(survival); library(prodlim); library(riskRegression) })
  found <- Score(list(rows$risk), Hist(time, event) ~ 1, rows, times = 4, cause = 1, metrics = "auc", plots = "ROC", null.model = FALSE)
  figure("roc", function() plotROC(found))
  figure("auc", function() forest(as.matrix(found$AUC$score[, c("AUC", "lower", "upper")]), "risk", "AUC"), height = 1.5)
  found$AUC$score$AUC
}

answer <- get(arguments[1])()
write.csv(answer, file.path(arguments[3], "estimates.csv"))
cat("\n", answer, "\n")
