# Writes this folder's tables from three R packages:  Rscript extract.R [LIBRARY]
# LIBRARY holds caret and fields, which need not be loadable; the default is Debian's.
# MASS comes with R.
library <- c(commandArgs(TRUE), "/usr/lib/R/site-library")[1]
load(file.path(library, "caret/data/tecator.RData"))
load(file.path(library, "fields/data/COmonthlyMet.rda"))

save_table <- function(table, name) write.csv(table, name, quote = FALSE, row.names = FALSE)
headed <- function(curves, names) setNames(as.data.frame(curves), names)

save_table(cbind(id = seq_len(nrow(absorp)),
                 headed(endpoints[, c(2, 1, 3)], c("fat", "water", "protein")),
                 headed(absorp, round(seq(850, 1050, length.out = 100), 2))), "tecator.csv")

# Colorado's arrays are year x month x station; the last thirty years are kept.
recent <- CO.years >= 1968
tmax <- CO.tmax[recent, , ]
precipitation <- apply(CO.ppt[recent, , ], c(1, 3), sum)
complete <- !is.na(precipitation + apply(tmax, c(1, 3), sum))
station <- make.unique(gsub("[^a-z0-9]+", "-", tolower(trimws(CO.names))), sep = "-")
sites <- data.frame(station, longitude = CO.loc$lon, latitude = CO.loc$lat, elevation = CO.elev)
months <- paste0("tmax_", 1:12)

long_records <- which(colSums(complete) >= 22)
save_table(sites[long_records, ], "stations.csv")
save_table(do.call(rbind, lapply(long_records, function(s) {
  years <- complete[, s]
  cbind(station = station[s], year = CO.years[recent][years],
        precipitation = round(precipitation[years, s], 1), headed(tmax[years, , s], months))
})), "weather.csv")

enough <- apply(colSums(!is.na(tmax)), 2, min) >= 15
normals <- round(t(colMeans(tmax, na.rm = TRUE)), 2)
save_table(cbind(sites, side = ifelse(sites$longitude < -106, "west", "east"),
                 headed(normals, months))[enough, ], "climate.csv")

# Repeated blocks of trials are added up.  Few children were tested at 65 dB, so that is left out.
tests <- aggregate(cbind(Correct, Trials) ~ Loud + Noise + Age + ID, subset(MASS::OME, Loud < 65), sum)
tests <- with(tests[order(tests$Loud), ], data.frame(child = ID, months = Age, noise = Noise, Loud,
                                                      heard = round(Correct / Trials, 3)))
tests <- reshape(tests, direction = "wide", idvar = c("child", "months", "noise"), timevar = "Loud", sep = "_")
save_table(tests[order(tests$child, tests$months, tests$noise), ], "hearing.csv")
