# Writes small studies, and what base R says of them.
set.seed(1)
n <- 60
t <- seq(0, 1, length.out = 9)
x <- matrix(rnorm(n * 9), n, dimnames = list(NULL, paste0("x_", t)))
d <- data.frame(id = 1:n, age = rnorm(n), w = runif(n, 1, 5))
d$y <- d$age + rowMeans(x) + rnorm(n) / sqrt(d$w)
d$ill <- ifelse(d$age + rnorm(n) > 0, "yes", "no")
write.csv(cbind(d, x), "data.csv", row.names = FALSE)

# Four splines without a penalty are a cubic, whose integrals are four covariates.
line <- function(f) sapply(1:9, function(j) sum(sapply(1:8, function(k) integrate(
    function(u) approx(t, 1:9 == j, u)$y * f(u), t[k], t[k + 1])$value)))
d$a <- x %*% sapply(0:3, function(power) line(function(u) u^power))
fit <- lm(y ~ age + a, d, weights = w)
new <- predict(fit, d, interval = "prediction", level = 0.9, weights = d$w, se.fit = TRUE)
write.csv(data.frame(id = d$id, y = new$fit[, 1], y_lower = new$fit[, 2], y_upper = new$fit[, 3]),
          "intervals.csv", row.names = FALSE, quote = FALSE)
write.csv(data.frame(z = resid(fit) / sqrt(sigma(fit)^2 / d$w + new$se.fit^2)), "z.csv",
          row.names = FALSE, quote = FALSE)
cat(sigma(fit), summary(fit)$adj.r.squared, "\n", file = "summary")

cat(summary(lm(y ~ age + a, d, subset = ill == "no"))$adj.r.squared, "\n", file = "task")

event <- d$ill == "yes"
p <- fitted(glm(event ~ age + a, binomial, d))
cat(wilcox.test(p[event], p[!event])$statistic / sum(event) / sum(!event),
    -mean(dbinom(event, 1, p, log = TRUE)), sqrt(mean((p - event)^2)), "\n", file = "binary")

curves <- lm(x ~ age, d, weights = w)
rss <- sum(d$w * resid(curves)^2) / (n - 2)
cat(sqrt(rss / 9), 1 - rss / sum(d$w * resid(lm(x ~ 1, weights = d$w))^2) * (n - 1), "\n",
    file = "function")

# Two components, for 60 curves of 9 points.  The new curves lie far along the first, and outside both.
pca <- prcomp(x)
measures <- function(x) {
    scores <- sweep(x, 2, pca$center) %*% pca$rotation
    cbind(scores[, 1:2]^2 %*% pca$sdev[1:2]^-2, rowSums(scores[, -(1:2)]^2))
}
own <- measures(x)
spare <- 1 - 1 / n - own[, 1] / (n - 1)
limit <- apply(own / cbind(spare, spare^2), 2, function(d)
    median(d) * (quantile(d, 0.9) / median(d))^(qnorm(0.999) / qnorm(0.9)))
far <- t(pca$center + 20 * pca$rotation[, c(1, 9)])
write.csv(cbind(age = 0, far), "far.csv", row.names = FALSE)
write.csv(data.frame(novelty = sqrt(diag(measures(far)) / pmin(limit, c(0.9 * n, Inf)))), "novelty.csv",
          row.names = FALSE, quote = FALSE)

d$y[7] <- 40
write.csv(cbind(d[1:5], x), "wild.csv", row.names = FALSE)
cat(sprintf("%.2g\n", cooks.distance(lm(y ~ age + a, d, weights = w))[7]), file = "cook")
