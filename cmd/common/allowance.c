#include "allowance.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/scope.h"

size_t allowance_count(const char *text)
{
    const long count = text ? strtol(text, NULL, 10) : 0;
    return count > 0 ? (size_t)count : 0;
}

static size_t stricter(size_t a, size_t b)
{
    return a && b ? fm_min(a, b) : a + b;
}

static size_t variable(const char *name)
{
    return allowance_count(getenv(name));
}

/* Without -c, the job's processors on this node are shared among the tasks that srun started. */
static size_t slurm_allowance(void)
{
    const size_t each = variable("SLURM_CPUS_PER_TASK"), all = variable("SLURM_CPUS_ON_NODE");
    if (each || !all)
        return each;
    return fm_max(all / fm_max(variable("SLURM_STEP_TASKS_PER_NODE"), 1), 1);
}

/* The first line of a cgroup's file, or "". */
static const char *setting(const char *folder, const char *name, char line[LINE_MAX])
{
    char path[PATH_MAX];
    FILE *file =
        snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "r") : NULL;
    const bool found = file && fgets(line, LINE_MAX, file);
    if (file)
        (void)fclose(file);
    return found ? line : "";
}

/* Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. */
static size_t folder_quota(const char *folder, bool unified)
{
    char line[LINE_MAX];
    const char *text = setting(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", line);
    const size_t quota = allowance_count(text);
    if (!quota)
        return 0;
    const size_t period =
        allowance_count(unified ? strchr(text, ' ') : setting(folder, "cpu.cfs_period_us", line));
    return period ? (quota + period - 1) / period : 0;
}

/* The least quota of the process's cgroup and of those above it.  Its lines are
 * "NUMBER:CONTROLLERS:PATH", without controllers in version 2. */
static size_t cgroup_allowance(void)
{
    FILE *groups = fopen("/proc/self/cgroup", "r");
    size_t least = 0;
    for (char line[LINE_MAX], folder[PATH_MAX]; groups && fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n"), *name;
        const bool unified = path && !*controllers;
        while ((name = strsep(&controllers, ",")) && strcmp(name, "cpu") != 0)
            continue;
        if (!path || !(unified || name))
            continue;
        const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
        (void)snprintf(folder, sizeof folder, "%s%s", root, path);
        for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
            least = stricter(least, folder_quota(folder, unified));
    }
    if (groups)
        (void)fclose(groups);
    return least;
}

size_t allowance(size_t users_own)
{
    static const char *const others[] = {"NSLOTS", "PBS_NUM_PPN", "NCPUS", "LSB_DJOB_NUMPROC"};
    size_t least = stricter(users_own, stricter(slurm_allowance(), cgroup_allowance()));
    for (size_t i = 0; i < FM_COUNT(others); i++)
        least = stricter(least, variable(others[i]));
    return least;
}
