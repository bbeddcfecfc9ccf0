# The R side of bench.sh:  Rscript peers.R JOB
# Prints the job's least time in seconds, reading included, and leaves its predictions in peer.csv.
suppressPackageStartupMessages(for (p in c("data.table", "mgcv", "refund")) library(p, character.only = TRUE))

# A wide table as a data frame, with the columns that numbers head gathered in the matrix `curve`.
read_curves <- function(file) {
  cells <- fread(file, header = TRUE)
  numbered <- grep("^[0-9.]+$", names(cells), value = TRUE)
  rows <- setDF(cells[, !numbered, with = FALSE])
  rows$curve <- as.matrix(cells[, numbered, with = FALSE])
  rows
}
grid_of <- function(rows) as.numeric(colnames(rows$curve))

# refund's data on white matter: each subject's first scan.
job_dti <- function() {
  first <- DTI[DTI$visit == 1, ]
  profile <- setNames(as.data.frame(unclass(first$cca)), seq_len(ncol(first$cca)))
  fwrite(cbind(id = first$ID, case = first$case, male = as.integer(first$sex == "male"), profile),
         "dti.csv", na = "NA", quote = FALSE)
  0
}

# All the scans of its patients.
job_scans <- function() {
  patients <- DTI[DTI$case == 1, ]
  profile <- setNames(as.data.frame(unclass(patients$cca)), seq_len(ncol(patients$cca)))
  fwrite(cbind(subject = patients$ID, years = patients$visit.time / 365.25, profile),
         "scans.csv", na = "NA", quote = FALSE)
  0
}

job_lmer <- function() {
  scans <- read_curves("scans.csv")
  apply(scans$curve, 2, function(y) {
    fit <- suppressMessages(suppressWarnings(
      lme4::lmer(y ~ years + (years | subject), cbind(scans[c("years", "subject")], y = y))))
    lme4::fixef(fit)[["years"]]
  })
}

job_pfr <- function() {
  train <- read_curves("train.csv")
  test <- read_curves("test.csv")
  positions <<- grid_of(train) # refund looks for it in the global environment
  vapply(c("fat", "water", "protein"), function(name) {
    fit <- pfr(y ~ lf(x, argvals = positions, k = 30, bs = "ps", integration = "trapezoidal"),
               data = list(x = train$curve, y = train[[name]]))
    c(predict(fit, list(x = test$curve)))
  }, numeric(nrow(test)))
}

job_pffr <- function() {
  train <- read_curves("train.csv")
  positions <<- grid_of(train)
  splines <- function(k) list(bs = "ps", k = k, m = c(2, 1))
  fit <- pffr(curve ~ case + male, yind = positions, data = train, algorithm = "bam",
              bs.int = splines(30), bs.yindex = splines(20))
  predict(fit, read_curves("test.csv")[c("case", "male")])
}

# The graph model as a tensor product of P-splines and a Markov random field.
job_bam <- function() {
  laplacian <- unclass(xtabs(value ~ row + col, fread("graph.csv")))
  tasks <- rownames(laplacian)
  laplacian <- matrix(laplacian, length(tasks), dimnames = list(tasks, tasks))
  variables <- function(rows) {
    grid <- grid_of(rows)
    weight <- (c(diff(grid), 0) + c(0, diff(grid))) / 2
    node <- factor(rows$task, tasks)[row(rows$curve)]
    dim(node) <- dim(rows$curve)
    list(y = rows$y, task = factor(rows$task, tasks), node = node,
         at = outer(rep(1, nrow(rows)), grid), area = sweep(rows$curve, 2, weight, "*"))
  }
  fit <- bam(y ~ task + te(at, node, by = area, k = c(20, length(tasks)), bs = c("ps", "mrf"),
                           xt = list(NULL, list(penalty = laplacian))),
             data = variables(read_curves("data.csv")))
  predict(fit, variables(read_curves("test.csv")))
}

job_fread <- function() nrow(fread("data.csv", header = TRUE, nThread = min(4, parallel::detectCores())))

job <- match.fun(paste0("job_", commandArgs(TRUE)))
seconds <- c()
while (length(seconds) < 5 && sum(seconds) < 5)
  seconds <- c(seconds, system.time(result <- job())[["elapsed"]])
write.csv(matrix(result, NROW(result)), "peer.csv", row.names = FALSE)
cat(min(seconds), fill = TRUE)
