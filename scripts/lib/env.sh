# shellcheck shell=bash
# Moves to the repository's root and names the folder that holds the lab's programs.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
SALVE_LAB_DIR=$(realpath -m "${SALVE_LAB_DIR:-.lab}")
export SALVE_LAB_DIR
