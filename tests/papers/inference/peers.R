# The peers' answers:  Rscript peers.R curves|mesh TRIALS
# Each trial has a folder, and its answers go to peers/ within that, as score.awk reads them.

answer <- function(rows, file) {
  dir.create("peers", showWarnings = FALSE)
  write.table(rows, file.path("peers", file), sep = ",", quote = FALSE, append = TRUE,
              row.names = FALSE, col.names = FALSE)
}
band <- function(term, task, position, estimate, se, multiple) {
  data.frame(term, task, position, estimate, se, estimate - multiple * se, estimate + multiple * se)
}

# pffr with 20 P-splines for each term, and its own model of independent errors.  Its simultaneous
# band is drawn from its posterior.
by_pffr <- function(long, terms, at) {
  scans <- long[!duplicated(long$id), ]
  values <- data.frame(.obs = match(long$id, scans$id), .index = long$u, .value = long$y)
  splines <- list(bs = "ps", k = 20, m = c(2, 1))
  fit <- refund::pffr(y ~ x + treated + null, data = data.frame(scans[terms], row.names = NULL),
                      ydata = values, algorithm = "bam", bs.yindex = splines, bs.int = splines)
  p <- mgcv::summary.gam(fit, re.test = FALSE)$s.table[, "p-value"]
  for (smooth in fit$smooth) {
    if (!smooth$by %in% terms) next
    own <- smooth$first.para:smooth$last.para
    basis <- mgcv::PredictMat(smooth, setNames(data.frame(at, 1), c(smooth$term, smooth$by)))
    errors <- basis %*% mgcv::mroot(fit$Vp[own, own])
    se <- sqrt(rowSums(errors^2))
    largest <- apply(abs(errors %*% matrix(rnorm(2000 * ncol(errors)), ncol = 2000)) / se, 2, max)
    estimate <- basis %*% fit$coefficients[own]
    answer(band(smooth$by, "y", at, estimate, se, qnorm(0.975)), "pffr.pointwise")
    critical <- quantile(largest, 0.95, names = FALSE)
    answer(band(smooth$by, "y", at, estimate, se, critical), "pffr.simultaneous")
    answer(data.frame(smooth$by, p[[smooth$label]]), "pffr.test")
  }
}

# Least squares at each point, on each subject's mean, with Freedman and Lane's permutations of the
# largest t.  y has a column for each task and position.
by_max_t <- function(x, y, subject, terms, task, position) {
  scans <- c(table(subject))
  x <- rowsum(x, subject) / scans
  y <- rowsum(y, subject) / scans
  spare <- nrow(x) - ncol(x)
  for (term in terms) {
    last <- ncol(x)
    ordered <- qr(cbind(x[, colnames(x) != term], x[, term]))
    q <- qr.Q(ordered)
    residuals <- y - q[, -last] %*% crossprod(q[, -last], y)
    squares <- colSums(residuals^2)
    fit <- function(order) {
      scores <- crossprod(q[order, ], residuals)
      list(score = scores[last, ], deviation = sqrt((squares - colSums(scores^2)) / spare))
    }
    largest <- function(fitted) tapply(abs(fitted$score) / fitted$deviation, task, max)
    observed <- fit(seq_len(nrow(x)))
    drawn <- rbind(replicate(99, largest(fit(sample(nrow(x))))))
    critical <- setNames(apply(drawn, 1, function(t) sort(t)[95]), sort(unique(task)))
    unit <- qr.R(ordered)[last, last]
    estimate <- observed$score / unit
    se <- observed$deviation / abs(unit)
    answer(band(term, task, position, estimate, se, qt(0.975, spare)), "max-T.pointwise")
    answer(band(term, task, position, estimate, se, unname(critical[task])), "max-T.simultaneous")
    p <- (1 + sum(apply(drawn, 2, max) >= max(largest(observed)))) / 100
    answer(data.frame(term, p), "max-T.map")
  }
}

job_curves <- function(trial) {
  long <- read.csv("data.csv")
  terms <- c("x", "treated", "null")
  at <- unique(read.csv("fmtr.pointwise")$position)
  if (trial %% 10 == 1) by_pffr(long, terms, at) # it is slow
  if (setequal(long$u, at)) {
    scans <- long[!duplicated(long$id), ]
    by_max_t(model.matrix(reformulate(terms), scans), matrix(long$y, nrow(scans), byrow = TRUE),
             scans$subject, terms, rep("y", length(at)), at)
  }
}

job_mesh <- function(trial) {
  people <- read.csv("people.csv")
  x <- model.matrix(as.formula(paste(sub(".*~", "~", readLines("formula.txt")), "+ null")), people)
  npy <- file("faces.npy", "rb")
  on.exit(close(npy))
  header <- readBin(npy, "integer", 5, size = 2)[5]
  readBin(npy, "raw", header)
  y <- matrix(readBin(npy, "double", file.size("faces.npy")), nrow(people), byrow = TRUE)
  by_max_t(x, y, people$subject, unique(read.csv("truth.csv", header = FALSE)[[1]]),
           rep_len(paste0("shape_", c("x", "y", "z")), ncol(y)), (seq_len(ncol(y)) - 1) %/% 3)
}

arguments <- commandArgs(TRUE)
set.seed(1)
for (trial in seq_len(as.integer(arguments[2]))) {
  setwd(as.character(trial))
  match.fun(paste0("job_", arguments[1]))(trial)
  setwd("..")
}
