# SPDX-License-Identifier: GPL-2.0-only OR MIT
name: rove lab
description: Runs commands on an RDMA cluster in a guest, with no RDMA hardware
inputs:
  run:
    description: The commands, for bash
    required: true
  options:
    description: Options of rove-lab, separated by spaces, such as "--hosts 3 --strict"
    default: ""
  package:
    description: A rove-lab package to install. Without one, it is built once and then cached
    default: ""
runs:
  using: composite
  steps:
    - id: source
      if: inputs.package == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        sum=$(find Kbuild Makefile debian include kernel packaging providers scripts tools \
            /usr/lib/os-release -type f ! -name '*.pyc' -print0 | sort -z | xargs -0 sha256sum |
          sha256sum)
        echo "key=rove-lab-${sum%% *}" >>"$GITHUB_OUTPUT"
    - id: cache
      if: inputs.package == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/rove-lab.deb
        key: ${{ steps.source.outputs.key }}
    - if: inputs.package == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        make -C "$GITHUB_ACTION_PATH" lab-deb
        cp "$GITHUB_ACTION_PATH"/build/lab-deb/rove-lab_*.deb "$RUNNER_TEMP/rove-lab.deb"
    # Now, and not at the end of the job, so that it is kept when the tests fail.
    - if: inputs.package == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/rove-lab.deb
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        packages=("$(realpath "${PACKAGE:-$RUNNER_TEMP/rove-lab.deb}")")
        # Who may use KVM on a runner of your own is for you to decide.
        if [ -e /dev/kvm ] && [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then
          sudo chmod a+rw /dev/kvm
        fi
        [ ! -w /dev/kvm ] || packages+=(qemu-system-x86)
        as_root=()
        [ "$(id -u)" = 0 ] || as_root=(sudo)
        "${as_root[@]}" apt-get update -q
        "${as_root[@]}" apt-get install -qy --no-install-recommends "${packages[@]}"
    - shell: bash
      env:
        ROVE_LAB_OPTIONS: ${{ inputs.options }}
        ROVE_LAB_RUN: ${{ inputs.run }}
      run: |
        read -ra options <<<"${ROVE_LAB_OPTIONS//$'\n'/ }"
        rove-lab "${options[@]}" -- bash -eo pipefail -c "$ROVE_LAB_RUN"
