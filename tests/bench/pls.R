# PLS as a chemometrician tunes it, for bench.sh:  Rscript pls.R RESPONSE...
# Ten folds choose the components, SNV or none, and a Savitzky-Golay derivative or none.  Prints the
# seconds taken, and leaves the predictions for each test-K.csv from train-K.csv in peer.csv.
suppressPackageStartupMessages(library(pls))

spectra <- function(rows) as.matrix(rows[grep("^[0-9.]+$", names(rows))])
snv <- function(x) t(scale(t(x)))

# A coefficient of the parabola through each window.
derivative <- function(x, order) {
  if (order == 0) return(x)
  at <- (-2 * order):(2 * order)
  weights <- qr.solve(cbind(1, at, at^2), diag(length(at)))[order + 1, ]
  t(apply(x, 1, function(row) na.omit(c(stats::filter(row, rev(weights))))))
}

calibrate <- function(x, y, new) {
  best <- list(error = Inf)
  for (scatter in c(identity, snv)) for (order in 0:2) {
    prepare <- function(x) derivative(scatter(x), order)
    fit <- plsr(y ~ x, 25, data = list(y = y, x = prepare(x)), validation = "CV",
                segment.type = "interleaved")
    errors <- c(fit$validation$PRESS)
    if (min(errors) < best$error)
      best <- list(error = min(errors), y = c(predict(fit, prepare(new), which.min(errors))))
  }
  best$y
}

seconds <- system.time(result <- lapply(seq_along(Sys.glob("train-*.csv")), function(k) {
  train <- read.csv(sprintf("train-%d.csv", k), check.names = FALSE)
  test <- read.csv(sprintf("test-%d.csv", k), check.names = FALSE)
  sapply(commandArgs(TRUE), function(name) calibrate(spectra(train), train[[name]], spectra(test)))
}))[["elapsed"]]
write.csv(do.call(rbind, result), "peer.csv", row.names = FALSE)
cat(seconds, fill = TRUE)
