# Writes repeated curves with gaps, and what R's packages make of them.
suppressPackageStartupMessages({ library(lme4); library(clubSandwich); library(mgcv) })
set.seed(1)
subject <- rep(1:18, rep(c(2, 3, 7), 6))
n <- length(subject)
d <- data.frame(subject, site = subject %% 5, years = rnorm(n), treated = subject %% 4 == 0,
                w = sample(3, n, TRUE))
d$treated <- as.numeric(d$treated)
y <- replicate(6, rnorm(5, sd = 2)[d$site + 1] + rnorm(18)[subject] +
                  rnorm(18)[subject] * d$years + rnorm(n) / sqrt(d$w))
y[cbind(sample(n, 30), sample(2:6, 30, TRUE))] <- NA
save <- function(x, name) write.csv(x, paste0(name, ".csv"), row.names = FALSE, quote = FALSE)
save(cbind(d, setNames(data.frame(y), 1:6)), "data")

robust <- lapply(1:6, function(j) {
    seen <- cbind(d, y = y[, j])[!is.na(y[, j]), ]
    conf_int(lm(y ~ years + treated, seen), "CR2", cluster = seen$subject)
})
part <- function(name) as.vector(t(sapply(robust, `[[`, name)))
save(data.frame(se = part("SE"), lower = part("CI_L"), upper = part("CI_U")),
     "robust")

# Curves that are flat have one point's likelihood.
d$y <- y[, 1]
save(cbind(d, "1" = d$y, "2" = d$y)[-6], "flat")
mixed <- lmer(y ~ years + treated + (1 + years | subject) + (1 | site), d, weights = w / mean(w),
              control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10)))
v <- VarCorr(mixed)
save(data.frame(estimate = rep(fixef(mixed), each = 2)), "fixed")
save(data.frame(value = c(v$subject[c(1, 2, 4)], v$site, sigma(mixed)^2)), "components")

# A smooth mean and slope under one penalty, each curve weighed by one over its number of values.
basis <- cbind(1, poly(1:6, 3))
penalty <- diag(c(1, 2, 5, 20))
write.table(basis, "basis.csv", sep = ",", row.names = FALSE, col.names = FALSE)
write.table(penalty, "penalty.csv", sep = ",", row.names = FALSE, col.names = FALSE)
at <- which(!is.na(y), arr.ind = TRUE)
x <- cbind(basis[at[, 2], ], basis[at[, 2], ] * d$years[at[, 1]])
smooth <- gam(y[at] ~ x - 1, weights = 1 / rowSums(!is.na(y))[at[, 1]] / n,
              paraPen = list(x = list(diag(2) %x% penalty, sp = 0.01)))
save(data.frame(estimate = as.vector(basis %*% matrix(coef(smooth), 4))), "smooth")
