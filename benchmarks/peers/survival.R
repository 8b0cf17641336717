# Times R's censored fits. Usage: Rscript survival.R TABLE.csv MODEL SECONDS
# Prints the median time of one fit, and its log-likelihood.
suppressMessages({ library(survival); library(flexsurv) })
args <- commandArgs(trailingOnly = TRUE)
table <- read.csv(args[1])
lengths <- Surv(table$length, 1 - table$censored)
fit <- switch(args[2],
  lognormal = function() survreg(lengths ~ 1, dist = "lognormal")$loglik[1],
  weibull = function() survreg(lengths ~ 1, dist = "weibull")$loglik[1],
  gamma = function() flexsurvreg(lengths ~ 1, dist = "gamma")$loglik,
  generalized_gamma = function() flexsurvreg(lengths ~ 1, dist = "gengamma")$loglik
)
loglik <- fit()
times <- c()
while (sum(times) < as.numeric(args[3])) {
  start <- Sys.time()
  fit()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(median(times), sprintf("%.8f", loglik), "\n")
