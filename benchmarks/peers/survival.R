# Times R's censored fits. Usage: Rscript survival.R TABLE.csv MODEL SECONDS [resample]
# Prints the median time of one fit, and the table's log-likelihood. With "resample", each timed
# fit is of a new resample, and starts from the table's own estimate.
suppressMessages({ library(survival); library(flexsurv) })
args <- commandArgs(trailingOnly = TRUE)
table <- read.csv(args[1])
all <- Surv(table$length, 1 - table$censored)
dist <- sub("generalized_", "gen", args[2])
if (grepl("gamma", dist)) {
  fit <- function(lengths) flexsurvreg(lengths ~ 1, dist = dist)
  refit <- function(lengths) flexsurvreg(lengths ~ 1, dist = dist, inits = whole$res[, "est"])
} else {
  fit <- function(lengths) survreg(lengths ~ 1, dist = dist)
  refit <- function(lengths) survreg(lengths ~ 1, dist = dist, init = whole$icoef)
}
whole <- fit(all)
times <- c()
while (sum(times) < as.numeric(args[3])) {
  start <- Sys.time()
  if (length(args) > 3) refit(all[sample.int(nrow(table), replace = TRUE)]) else fit(all)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(median(times), sprintf("%.8f", whole$loglik[1]), "\n")
