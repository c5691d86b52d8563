//! The examples for Vagrant and for container images, on a lab host.

mod as_root {
    use std::path::Path;

    use crate::support::{Kind, Lab, Sandbox, project_path, tool};

    const NATRON: &str = env!("CARGO_BIN_EXE_natron");
    const TREE: &str = "mkdir -p salt pillar
        echo \"base: {'*': [a]}\" | tee salt/top.sls >pillar/top.sls
        echo 'word: kept' >pillar/a.sls
        echo '/made: {file.managed: [contents: \"{{ pillar.word }} {{ grains.get(\"role\") }}\"]}' >salt/a.sls";

    fn host(kind: Kind, packages: &str) -> Lab {
        let shown = [Path::new(NATRON).parent().unwrap(), &project_path("examples")].map(|it| it.display().to_string());
        Lab::start_with(kind, 1, packages, &shown.join(":"))
    }

    /// Through a provider that needs no virtual machine.
    fn provision(lab: &Lab, files: &Sandbox, options: &str) -> crate::support::Output {
        let (port, key, script) = (lab.port(1), lab.key(), project_path("examples/vagrant/bootstrap-natron.sh"));
        let vagrantfile = format!(
            r#"class Lab < Vagrant.plugin("2", :provider)
              def initialize(machine) = @machine = machine
              def state = Vagrant::MachineState.new(:running, "running", "running")
              def ssh_info = {{ host: "127.0.0.1", port: {port} }}
              def action(name)
                return unless name == :up
                @machine.id = "lab"
                Vagrant::Action::Builder.new.use(Vagrant::Action::Builtin::Provision)
              end
            end
            Class.new(Vagrant.plugin("2")) {{ name "lab"; provider(:lab, box_optional: true) {{ Lab }} }}
            Vagrant.configure("2") do |config|
              config.ssh.username, config.ssh.private_key_path, config.ssh.insert_key = "deploy", {key:?}, false
              config.vm.provision :salt do |salt|
                salt.bootstrap_script, salt.run_highstate = {script:?}, true
                {options}
              end
            end"#
        );
        files.write("home/Vagrantfile", vagrantfile);
        files
            .program(tool("vagrant"))
            .env("VAGRANT_CHECKPOINT_DISABLE", "1")
            .args(["up", "--provider=lab", "--provision"])
            .run()
    }

    #[test]
    fn vagrant_provisions_without_a_master() {
        let (lab, files) = (host(Kind::Debian, ""), Sandbox::new());
        lab.sh(1, &format!("ln -s {NATRON} /tmp/natron; cd /srv; {TREE}"));
        files.write("home/grains", "role: web");
        files.write("home/salt/minion", "file_client: local\nenable_fqdns_grains: false");
        let options = r#"salt.masterless, salt.grains_config = true, "grains""#;
        provision(&lab, &files, &format!(r#"{options}; salt.pillar({{"word" => "given"}})"#)).success();
        assert_eq!(lab.sh(1, "cat /made; pgrep natron || true"), "given web");
        lab.sh(1, "echo 'b: test.fail_without_changes' >>/srv/salt/a.sls");
        provision(&lab, &files, options).exits(1).stderr_has("Failure!");
    }

    #[test]
    fn vagrant_provisions_with_a_master() {
        let (ports, files) = (crate::support::Ports::reserve(2), Sandbox::new());
        let (lab, port) = (host(Kind::Systemd, ""), ports.first());
        lab.sh(1, &format!("ln -s {NATRON} /tmp/natron; cd /srv; {TREE}"));
        files.natron(&["key", "--gen-keys=minion", "--gen-keys-dir=."]).run().success();
        files.write("home/salt/master", format!("interface: 127.0.0.1\nret_port: {port}\npublish_port: {}", port + 1));
        files.write(
            "home/salt/minion",
            format!("id: web\nmaster: 127.0.0.1\nmaster_port: {port}\nenable_fqdns_grains: false"),
        );
        let keys = r#"salt.minion_key, salt.minion_pub = "minion.pem", "minion.pub""#;
        provision(
            &lab,
            &files,
            &format!(r#"{keys}; salt.install_master, salt.seed_master = true, {{web: "minion.pub"}}"#),
        )
        .success();
        assert_eq!(lab.sh(1, "cat /made; systemctl is-active salt-master salt-minion"), "kept None\nactive\nactive");
    }

    #[test]
    fn the_dockerfile_applies_a_tree_and_leaves_natron_out() {
        let lab = host(
            Kind::Debian,
            "apache2-utils at augeas-tools busybox-static certbot crun gnupg mariadb-server pebble podman rsync supervisor",
        );
        let libraries =
            format!("mkdir -p /srv/tiny/tmp; ldd {NATRON} | grep -o '/[^ ]*' | xargs cp --parents -t /srv/tiny");
        lab.sh(
            1,
            &format!(
                "{libraries}\nmkdir /srv/tiny/bin; ln -s busybox /srv/tiny/bin/rm\n{}",
                include_str!("hosts/podman.sh")
            ),
        );
        let file = project_path("examples/Dockerfile");
        let build = format!(
            "cd /srv/app; podman build -q --isolation chroot --network host --build-arg BASE=tiny -t app --no-cache -f {file:?} ."
        );
        lab.sh(1, &format!("mkdir /srv/app; cd /srv/app; cp {NATRON} .; {TREE}\n{build}"));
        assert_eq!(lab.sh(1, "podman run --rm app sh -c 'cat /made; echo /mnt/*'"), "kept None\n/mnt/*");
        assert_ne!(
            lab.try_sh(1, &format!("echo 'b: test.fail_without_changes' >>/srv/app/salt/a.sls; {build}")).status,
            0
        );
    }
}
