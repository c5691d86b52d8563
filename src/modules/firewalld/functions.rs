//! `firewalld.*`

use super::system::{Scope, describe_forward, forward, reload, zones};
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, functions};
use crate::modules::common::Given;

functions! {
    struct Saved {
        /// The saved configuration, and not the running one.
        permanent: bool = true,
    }

    struct Zone {
        /// The zone.
        zone: String,
    }

    struct OneZone { named: Zone, saved: Saved }

    struct AnyZone {
        /// The zone, unless it is the default one.
        zone: Given<String> = None,
        saved: Saved,
    }

    struct Service {
        /// The service.
        service: String,
    }

    struct Restart {
        /// Then reload firewalld.
        restart: bool = true,
    }

    struct Masquerade {
        /// Have the zone masquerade too.
        force_masquerade: bool = false,
    }

    struct Forward {
        named: Zone,
        /// The port that is called.
        src: String,
        /// The port that answers.
        dest: String,
        /// The protocol.
        proto: String = "tcp",
        /// The address that answers, unless it is this host's.
        dstaddr: String = "",
        saved: Saved,
    }

    struct Port {
        named: Zone,
        /// Such as `80/tcp`.
        port: String,
        saved: Saved,
    }

    struct Icmp {
        named: Zone,
        /// The ICMP type.
        icmp: String,
        saved: Saved,
    }

    struct Interface {
        named: Zone,
        /// The interface.
        interface: String,
        saved: Saved,
    }

    struct Source {
        named: Zone,
        /// The address or network.
        source: String,
        saved: Saved,
    }

    struct RichRule {
        named: Zone,
        /// The rule.
        rule: String,
        saved: Saved,
    }

    /// Return firewalld's version.
    struct Version as "firewalld.version", Reads => version {}

    /// Put the saved configuration in force.
    struct ReloadRules as "firewalld.reload_rules" => reload_rules {}

    /// Save the running configuration.
    struct MakePermanent as "firewalld.make_permanent" => make_permanent {}

    /// Return the default zone.
    struct DefaultZone as "firewalld.default_zone", Reads => default_zone {}

    /// Set the default zone.
    struct SetDefaultZone as "firewalld.set_default_zone" => set_default_zone { named: Zone }

    /// Describe every zone.
    struct ListZones as "firewalld.list_zones", Reads => list_zones { saved: Saved }

    /// List the zones.
    struct GetZones as "firewalld.get_zones", Reads => get_zones { saved: Saved }

    /// List the services that firewalld knows.
    struct GetServices as "firewalld.get_services", Reads => get_services { saved: Saved }

    /// List the ICMP types.
    struct GetIcmpTypes as "firewalld.get_icmp_types", Reads => get_icmp_types { saved: Saved }

    /// Make a zone.
    struct NewZone as "firewalld.new_zone" => new_zone { named: Zone, then: Restart }

    /// Make a service.
    struct NewService as "firewalld.new_service" => new_service {
        /// Its name.
        name: String,
        then: Restart,
    }

    /// Remove a zone.
    struct DeleteZone as "firewalld.delete_zone" => delete_zone { named: Zone, then: Restart }

    /// Remove a service.
    struct DeleteService as "firewalld.delete_service" => delete_service {
        /// Its name.
        name: String,
        then: Restart,
    }

    /// Describe a zone.
    struct ListAll as "firewalld.list_all", Reads => list_all { zone: AnyZone }

    /// List the services that a zone allows.
    struct ListServices as "firewalld.list_services", Reads => list_services { zone: AnyZone }

    /// Return whether a zone masquerades.
    struct GetMasquerade as "firewalld.get_masquerade", Reads => get_masquerade { zone: AnyZone }

    /// Allow a service in a zone.
    struct AddService as "firewalld.add_service" => add_service { named: Service, zone: AnyZone }

    /// Have a zone masquerade.
    struct AddMasquerade as "firewalld.add_masquerade" => add_masquerade { zone: AnyZone }

    /// No longer allow a service in a zone.
    struct RemoveService as "firewalld.remove_service" => remove_service { named: Service, zone: AnyZone }

    /// Have a zone stop masquerading.
    struct RemoveMasquerade as "firewalld.remove_masquerade" => remove_masquerade { zone: AnyZone }

    /// List a service's ports.
    struct GetServicePorts as "firewalld.get_service_ports", Reads => get_service_ports { named: Service }

    /// Add a port to a service.
    struct AddServicePort as "firewalld.add_service_port" => add_service_port {
        named: Service,
        /// Such as `80/tcp`.
        port: String,
    }

    /// Remove a port from a service.
    struct RemoveServicePort as "firewalld.remove_service_port" => remove_service_port {
        named: Service,
        /// Such as `80/tcp`.
        port: String,
    }

    /// List a service's protocols.
    struct GetServiceProtocols as "firewalld.get_service_protocols", Reads => get_service_protocols { named: Service }

    /// Add a protocol to a service.
    struct AddServiceProtocol as "firewalld.add_service_protocol" => add_service_protocol {
        named: Service,
        /// Such as `gre`.
        protocol: String,
    }

    /// Remove a protocol from a service.
    struct RemoveServiceProtocol as "firewalld.remove_service_protocol" => remove_service_protocol {
        named: Service,
        /// Such as `gre`.
        protocol: String,
    }

    /// List a zone's open ports.
    struct ListPorts as "firewalld.list_ports", Reads => list_ports { zone: OneZone }

    /// List a zone's blocked ICMP types.
    struct ListIcmpBlock as "firewalld.list_icmp_block", Reads => list_icmp_block { zone: OneZone }

    /// List a zone's interfaces.
    struct GetInterfaces as "firewalld.get_interfaces", Reads => get_interfaces { zone: OneZone }

    /// List a zone's source addresses.
    struct GetSources as "firewalld.get_sources", Reads => get_sources { zone: OneZone }

    /// List a zone's rich rules.
    struct GetRichRules as "firewalld.get_rich_rules", Reads => get_rich_rules { zone: OneZone }

    /// List a zone's forwarded ports.
    struct ListPortFwd as "firewalld.list_port_fwd", Reads => list_port_fwd { zone: OneZone }

    /// Open a port in a zone.
    struct AddPort as "firewalld.add_port" => add_port { port: Port, first: Masquerade }

    /// Close a port in a zone.
    struct RemovePort as "firewalld.remove_port" => remove_port { port: Port }

    /// Forward a port.
    struct AddPortFwd as "firewalld.add_port_fwd" => add_port_fwd { forward: Forward, first: Masquerade }

    /// Stop forwarding a port.
    struct RemovePortFwd as "firewalld.remove_port_fwd" => remove_port_fwd { forward: Forward }

    /// Block an ICMP type in a zone.
    struct BlockIcmp as "firewalld.block_icmp" => block_icmp { icmp: Icmp }

    /// Stop blocking an ICMP type in a zone.
    struct AllowIcmp as "firewalld.allow_icmp" => allow_icmp { icmp: Icmp }

    /// Add an interface to a zone.
    struct AddInterface as "firewalld.add_interface" => add_interface { interface: Interface }

    /// Remove an interface from a zone.
    struct RemoveInterface as "firewalld.remove_interface" => remove_interface { interface: Interface }

    /// Add a source address to a zone.
    struct AddSource as "firewalld.add_source" => add_source { source: Source }

    /// Remove a source address from a zone.
    struct RemoveSource as "firewalld.remove_source" => remove_source { source: Source }

    /// Add a rich rule to a zone.
    struct AddRichRule as "firewalld.add_rich_rule" => add_rich_rule { rule: RichRule }

    /// Remove a rich rule from a zone.
    struct RemoveRichRule as "firewalld.remove_rich_rule" => remove_rich_rule { rule: RichRule }
}

impl Zone {
    fn scope(&self, saved: &Saved) -> Scope {
        Scope::zone(Some(&self.zone), saved.permanent)
    }
}

impl OneZone {
    fn scope(&self) -> Scope {
        self.named.scope(&self.saved)
    }
}

impl AnyZone {
    fn scope(&self) -> Scope {
        Scope::zone(self.zone.0.as_deref(), self.saved.permanent)
    }
}

impl Restart {
    fn change(&self, cx: &Ctx, option: &str) -> Result<String> {
        let said = Scope::new(true).change(cx.host(), option)?;
        if self.restart { reload(cx.host()) } else { Ok(said) }
    }
}

impl Masquerade {
    fn apply(&self, cx: &Ctx, zone: &Zone) -> Result<()> {
        if self.force_masquerade {
            Scope::zone(Some(&zone.zone), true).change(cx.host(), "--add-masquerade")?;
        }
        Ok(())
    }
}

impl Forward {
    fn change(&self, cx: &Ctx, verb: &str) -> Result<String> {
        let forward = forward([&self.src, &self.dest, &self.proto, &self.dstaddr]);
        self.named.scope(&self.saved).change(cx.host(), &format!("--{verb}-forward-port={forward}"))
    }
}

impl Port {
    fn change(&self, cx: &Ctx, verb: &str) -> Result<String> {
        self.named.scope(&self.saved).change(cx.host(), &format!("--{verb}-port={}", self.port))
    }
}

impl Icmp {
    fn change(&self, cx: &Ctx, verb: &str) -> Result<String> {
        self.named.scope(&self.saved).change(cx.host(), &format!("--{verb}-icmp-block={}", self.icmp))
    }
}

impl Interface {
    fn change(&self, cx: &Ctx, verb: &str) -> Result<String> {
        self.named.scope(&self.saved).change(cx.host(), &format!("--{verb}-interface={}", self.interface))
    }
}

impl Source {
    fn change(&self, cx: &Ctx, verb: &str) -> Result<String> {
        self.named.scope(&self.saved).change(cx.host(), &format!("--{verb}-source={}", self.source))
    }
}

impl RichRule {
    fn change(&self, cx: &Ctx, verb: &str) -> Result<String> {
        self.named.scope(&self.saved).change(cx.host(), &format!("--{verb}-rich-rule={}", self.rule))
    }
}

fn version(_: Version, cx: &Ctx) -> Result<String> {
    Scope::new(false).ask(cx.host(), "--version")
}

fn reload_rules(_: ReloadRules, cx: &Ctx) -> Result<String> {
    reload(cx.host())
}

fn make_permanent(_: MakePermanent, cx: &Ctx) -> Result<String> {
    Scope::new(false).change(cx.host(), "--runtime-to-permanent")
}

fn default_zone(_: DefaultZone, cx: &Ctx) -> Result<String> {
    Scope::new(false).ask(cx.host(), "--get-default-zone")
}

fn set_default_zone(args: SetDefaultZone, cx: &Ctx) -> Result<String> {
    Scope::new(false).change(cx.host(), &format!("--set-default-zone={}", args.named.zone))
}

fn list_zones(args: ListZones, cx: &Ctx) -> Result<Map> {
    Ok(zones(&Scope::new(args.saved.permanent).ask(cx.host(), "--list-all-zones")?))
}

fn get_zones(args: GetZones, cx: &Ctx) -> Result<Vec<String>> {
    Scope::new(args.saved.permanent).words(cx.host(), "--get-zones")
}

fn get_services(args: GetServices, cx: &Ctx) -> Result<Vec<String>> {
    Scope::new(args.saved.permanent).words(cx.host(), "--get-services")
}

fn get_icmp_types(args: GetIcmpTypes, cx: &Ctx) -> Result<Vec<String>> {
    Scope::new(args.saved.permanent).words(cx.host(), "--get-icmptypes")
}

fn new_zone(args: NewZone, cx: &Ctx) -> Result<String> {
    args.then.change(cx, &format!("--new-zone={}", args.named.zone))
}

fn new_service(args: NewService, cx: &Ctx) -> Result<String> {
    args.then.change(cx, &format!("--new-service={}", args.name))
}

fn delete_zone(args: DeleteZone, cx: &Ctx) -> Result<String> {
    args.then.change(cx, &format!("--delete-zone={}", args.named.zone))
}

fn delete_service(args: DeleteService, cx: &Ctx) -> Result<String> {
    args.then.change(cx, &format!("--delete-service={}", args.name))
}

fn list_all(args: ListAll, cx: &Ctx) -> Result<Map> {
    Ok(zones(&args.zone.scope().ask(cx.host(), "--list-all")?))
}

fn list_services(args: ListServices, cx: &Ctx) -> Result<Vec<String>> {
    args.zone.scope().words(cx.host(), "--list-services")
}

fn get_masquerade(args: GetMasquerade, cx: &Ctx) -> Result<bool> {
    args.zone.scope().has(cx.host(), "--query-masquerade")
}

fn add_service(args: AddService, cx: &Ctx) -> Result<String> {
    args.zone.scope().change(cx.host(), &format!("--add-service={}", args.named.service))
}

fn add_masquerade(args: AddMasquerade, cx: &Ctx) -> Result<String> {
    args.zone.scope().change(cx.host(), "--add-masquerade")
}

fn remove_service(args: RemoveService, cx: &Ctx) -> Result<String> {
    args.zone.scope().change(cx.host(), &format!("--remove-service={}", args.named.service))
}

fn remove_masquerade(args: RemoveMasquerade, cx: &Ctx) -> Result<String> {
    args.zone.scope().change(cx.host(), "--remove-masquerade")
}

fn get_service_ports(args: GetServicePorts, cx: &Ctx) -> Result<Vec<String>> {
    Scope::service(&args.named.service).words(cx.host(), "--get-ports")
}

fn add_service_port(args: AddServicePort, cx: &Ctx) -> Result<String> {
    Scope::service(&args.named.service).change(cx.host(), &format!("--add-port={}", args.port))
}

fn remove_service_port(args: RemoveServicePort, cx: &Ctx) -> Result<String> {
    Scope::service(&args.named.service).change(cx.host(), &format!("--remove-port={}", args.port))
}

fn get_service_protocols(args: GetServiceProtocols, cx: &Ctx) -> Result<Vec<String>> {
    Scope::service(&args.named.service).words(cx.host(), "--get-protocols")
}

fn add_service_protocol(args: AddServiceProtocol, cx: &Ctx) -> Result<String> {
    Scope::service(&args.named.service).change(cx.host(), &format!("--add-protocol={}", args.protocol))
}

fn remove_service_protocol(args: RemoveServiceProtocol, cx: &Ctx) -> Result<String> {
    Scope::service(&args.named.service).change(cx.host(), &format!("--remove-protocol={}", args.protocol))
}

fn list_ports(args: ListPorts, cx: &Ctx) -> Result<Vec<String>> {
    args.zone.scope().words(cx.host(), "--list-ports")
}

fn list_icmp_block(args: ListIcmpBlock, cx: &Ctx) -> Result<Vec<String>> {
    args.zone.scope().words(cx.host(), "--list-icmp-blocks")
}

fn get_interfaces(args: GetInterfaces, cx: &Ctx) -> Result<Vec<String>> {
    args.zone.scope().words(cx.host(), "--list-interfaces")
}

fn get_sources(args: GetSources, cx: &Ctx) -> Result<Vec<String>> {
    args.zone.scope().words(cx.host(), "--list-sources")
}

fn get_rich_rules(args: GetRichRules, cx: &Ctx) -> Result<Vec<String>> {
    Ok(args.zone.scope().ask(cx.host(), "--list-rich-rules")?.lines().map(Into::into).collect())
}

fn list_port_fwd(args: ListPortFwd, cx: &Ctx) -> Result<Value> {
    Ok(args.zone.scope().words(cx.host(), "--list-forward-ports")?.iter().map(|it| describe_forward(it)).collect())
}

fn add_port(args: AddPort, cx: &Ctx) -> Result<String> {
    args.first.apply(cx, &args.port.named)?;
    args.port.change(cx, "add")
}

fn remove_port(args: RemovePort, cx: &Ctx) -> Result<String> {
    args.port.change(cx, "remove")
}

fn add_port_fwd(args: AddPortFwd, cx: &Ctx) -> Result<String> {
    args.first.apply(cx, &args.forward.named)?;
    args.forward.change(cx, "add")
}

fn remove_port_fwd(args: RemovePortFwd, cx: &Ctx) -> Result<String> {
    args.forward.change(cx, "remove")
}

fn block_icmp(args: BlockIcmp, cx: &Ctx) -> Result<String> {
    args.icmp.change(cx, "add")
}

fn allow_icmp(args: AllowIcmp, cx: &Ctx) -> Result<String> {
    args.icmp.change(cx, "remove")
}

fn add_interface(args: AddInterface, cx: &Ctx) -> Result<String> {
    args.interface.change(cx, "add")
}

fn remove_interface(args: RemoveInterface, cx: &Ctx) -> Result<String> {
    args.interface.change(cx, "remove")
}

fn add_source(args: AddSource, cx: &Ctx) -> Result<String> {
    args.source.change(cx, "add")
}

fn remove_source(args: RemoveSource, cx: &Ctx) -> Result<String> {
    args.source.change(cx, "remove")
}

fn add_rich_rule(args: AddRichRule, cx: &Ctx) -> Result<String> {
    args.rule.change(cx, "add")
}

fn remove_rich_rule(args: RemoveRichRule, cx: &Ctx) -> Result<String> {
    args.rule.change(cx, "remove")
}
