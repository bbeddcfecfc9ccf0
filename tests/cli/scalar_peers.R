# Writes data.csv, and what mgcv makes of its coefficient z.  A curve of four points in a basis of
# four functions, with no penalty, is the same model as four plain covariates.
set.seed(1)
n <- 240
x <- matrix(rnorm(4 * n), n, dimnames = list(NULL, paste0("x_", 0:3)))
d <- data.frame(x, z = rnorm(n), trials = sample(10:40, n, TRUE))
u <- rowMeans(x) + d$z / 2
d$normal <- u + rnorm(n) / sqrt(d$trials)
d$binary <- rbinom(n, 1, plogis(u))
d$share <- rbinom(n, d$trials, plogis(u + rnorm(n) / 2)) / d$trials
d$even <- round(d$trials * plogis(u)) / d$trials
d$count <- rnbinom(n, mu = exp(2 + u), size = 2)
d$ward <- paste0("w", sample(12, n, TRUE, (1:12)^1.5))
effect <- function(g) rnorm(n)[factor(g)]
d$grouped <- u + effect(d$ward) + effect(d$ward) * d$z + rnorm(n)
d$bed <- paste0("b", sample(3, n, TRUE))
d$nested <- d$grouped + effect(paste(d$ward, d$bed))
d$day <- paste0("d", sample(30, n, TRUE))
d$crossed <- u + effect(d$ward) + effect(d$day) + rnorm(n)
d$cured <- rbinom(n, 1, plogis(u + effect(d$day)))
write.csv(d, "data.csv", row.names = FALSE)

put <- function(name, estimate, se)
    write.csv(data.frame(estimate, se), paste0(name, ".csv"), row.names = FALSE, quote = FALSE)
model <- function(y, more = NULL) reformulate(c(colnames(x), "z", more), y)

by_mgcv <- function(y, family, w = 1) {
    d$w <- w
    fit <- mgcv::gam(model(y), family, d, weights = w, control = list(scale.est = "pearson"))
    put(y, coef(fit)[["z"]], sqrt(vcov(fit)["z", "z"]))
    writeLines(format(fit$scale, digits = 10), paste0(y, ".scale"))
}
by_mgcv("normal", gaussian, d$trials)
by_mgcv("binary", binomial)
by_mgcv("share", quasibinomial, d$trials)
by_mgcv("even", binomial, d$trials)
by_mgcv("count", quasipoisson)

fit <- lm(model("grouped"), d)
put("clusters", coef(fit)[["z"]], sqrt(clubSandwich::vcovCR(fit, d$ward, "CR3")["z", "z"]))

# The variances go by fmtr-info's keys.
by_lme4 <- function(name, fit) {
    put(name, lme4::fixef(fit)[["z"]], sqrt(vcov(fit)["z", "z"]))
    v <- as.data.frame(lme4::VarCorr(fit))
    group <- sub("bed:ward", "ward:bed", v$grp)
    key <- ifelse(is.na(v$var2), paste("sd", group, v$var1, sep = "."),
                  paste("cor", group, v$var1, v$var2, sep = "."))
    writeLines(paste(ifelse(group == "Residual", "sigma", key), v$sdcor), paste0(name, ".sd"))
}
by_lme4("slopes", lme4::lmer(model("grouped", "(1 + z | ward)"), d))
by_lme4("nested", lme4::lmer(model("nested", "(1 | ward/bed)"), d))
by_lme4("crossed", lme4::lmer(model("crossed", "(1 | ward) + (1 | day)"), d, weights = trials))
by_lme4("cured", lme4::glmer(model("cured", "(1 | day)"), d, binomial, nAGQ = 0))

fit <- lme4::lmer(model("grouped", "(1 | ward)"), d)
put("robust", lme4::fixef(fit)[["z"]], sqrt(clubSandwich::vcovCR(fit, type = "CR3")["z", "z"]))
