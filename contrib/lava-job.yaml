# Runs pmutest on a board that LAVA boots with iPXE under UEFI. Change the device type and the URL.
job_name: pmutest
device_type: x86
visibility: public
priority: medium

timeouts:
  job:
    minutes: 30
  action:
    minutes: 10

actions:
- deploy:
    to: tftp
    kernel:
      url: file:///usr/lib/pmutest/pmutest.efi

- boot:
    method: ipxe
    commands:
    - dhcp net0
    - chain tftp://{SERVER_IP}/{KERNEL} save=no

# Each test becomes a test case. So does run.complete, which fails if the run is incomplete. The pattern matches
# only whole lines, because the SKIP directive is at the end of the line.
- test:
    timeout:
      minutes: 15
    monitors:
    - name: pmutest
      start: TAP version 13
      end: '(# verdict:|Bail out!) [^\n]*\n'
      pattern: '(?m)^(?=(?:not )?ok \d+ (?P<test_case_id>\S+)[^\n]*\n)(?:ok [^#\n]*# (?=SKIP))?(?P<result>not ok|ok|SKIP)'
      fixupdict:
        ok: pass
        not ok: fail
        SKIP: skip
