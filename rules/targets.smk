# Makes a Snakemake target of each target, kit and group in config.yaml.

for goal in plan.project.names:

    rule:
        name:
            goal
        input:
            plan.files_of(goal),

    plan.describe(workflow, goal)
