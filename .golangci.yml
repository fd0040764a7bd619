version: "2"
run:
  build-tags: [long, machine, nethttpomithttp2]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert]
  settings:
    # The layers, from the bottom up. Each may import only what it lists of slimhub; tests may import more.
    depguard:
      rules:
        disk:
          files: ["${base-path}/internal/vfs/**", "${base-path}/segment/**", "${base-path}/index/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/vfs]
          deny: &others [{pkg: slimhub/, desc: "imports run only downwards; see the layers in .golangci.yml"}]
        store:
          files: ["${base-path}/hub/internal/store/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/vfs, slimhub/segment, slimhub/index, slimhub/internal/wakeup, slimhub/internal/logged]
          deny: *others
        hub:
          files: ["${base-path}/hub/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/vfs, slimhub/segment, slimhub/index, slimhub/hub/internal, slimhub/internal/gauge, slimhub/internal/wakeup, slimhub/internal/logged]
          deny: *others
        delivery:
          files: ["${base-path}/hub/internal/delivery/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/gauge, slimhub/internal/wakeup, slimhub/internal/logged]
          deny: *others
        standalone:
          files: ["${base-path}/internal/wire/**", "${base-path}/internal/bearer/**", "${base-path}/internal/program/**",
                  "${base-path}/internal/gauge/**", "${base-path}/internal/wakeup/**", "${base-path}/internal/logged/**", "!$test"]
          list-mode: lax
          deny: *others
        zen:
          files: ["${base-path}/internal/zen/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/zen, slimhub/internal/wakeup, slimhub/internal/logged]
          deny: *others
        creds:
          files: ["${base-path}/internal/creds/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/creds, slimhub/internal/wire, slimhub/internal/zen]
          deny: *others
        reach:
          files: ["${base-path}/internal/reach/**", "!$test"]
          list-mode: lax
          allow: [slimhub/internal/wire, slimhub/internal/zen$, slimhub/internal/wakeup, slimhub/internal/creds$]
          deny: *others
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          allow: [slimhub/client/internal, slimhub/internal/wire, slimhub/internal/zen$, slimhub/internal/wakeup, slimhub/internal/logged,
                  slimhub/internal/reach, slimhub/internal/gauge, slimhub/internal/creds$]
          deny: *others
        front-ends:
          files: ["${base-path}/cmd/slimhub/internal/front/**", "!$test"]
          list-mode: lax
          allow: [slimhub/hub$, slimhub/internal/wire, slimhub/internal/zen$, slimhub/internal/bearer,
                  slimhub/cmd/slimhub/internal/front/report, slimhub/internal/figures,
                  slimhub/internal/wakeup, slimhub/internal/logged]
          deny: *others
        collector:
          files: ["${base-path}/cmd/slimcollect/**", "!$test"]
          list-mode: lax
          allow: [slimhub/cmd/slimcollect, slimhub/internal/bearer, slimhub/internal/program]
          deny: *others
        relay:
          files: ["${base-path}/cmd/slimrelay/**", "!${base-path}/cmd/slimrelay/internal/testing/**", "!$test"]
          list-mode: lax
          allow: [slimhub/cmd/slimrelay, slimhub/client, slimhub/internal/wire, slimhub/internal/zen$,
                  slimhub/internal/zen/keyexpr, slimhub/internal/program, slimhub/internal/wakeup,
                  slimhub/internal/vfs, slimhub/internal/creds$]
          deny: *others
        fleet:
          files: ["${base-path}/cmd/slimfleet/**", "!$test"]
          list-mode: lax
          allow: [slimhub/cmd/slimfleet, slimhub/internal/creds, slimhub/internal/figures, slimhub/internal/program,
                  slimhub/internal/wire, slimhub/internal/zen]
          deny: *others
        examples:
          files: ["${base-path}/examples/**"]
          list-mode: lax
          allow: [slimhub/client$]
          deny: *others
        standalone-rigs:
          files: ["${base-path}/internal/testing/child/**", "${base-path}/internal/testing/testnode/**", "${base-path}/internal/testing/testcert/**"]
          list-mode: lax
          deny: *others
        hub-program:
          files: ["${base-path}/cmd/slimhub/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: slimhub/internal/zen/, desc: "only internal/zen knows which engine is built"}
            - {pkg: slimhub/internal/testing, desc: "test rigs are for tests"}
            - {pkg: crypto/hpke, desc: "the shipped hub has only a stand-in; see scripts/build-hub.sh"}
            - {pkg: slimhub/internal/vfs/tree, desc: "it is the relay's"}
            - {pkg: slimhub/internal/vfs/sim, desc: "the simulated disk is for tests"}
formatters:
  enable: [gofmt]
