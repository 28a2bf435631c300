//! Transports of the user's. Whatever is built in, a user could have built.

use crate::{assert_says, options, strictly};
use commlayer::conformance::Suite;
use commlayer::transport::{
    Call, Exchange, Fence, Mode, PutWithFlag, RequestSet, Route, Synchronization, Transport,
    WindowRequest, WindowSource,
};
use commlayer::{
    Comm, InProcess, Options, Plan, Result, Schedule, Sum, SumAlgorithm, TransportKind,
};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The source of the built-in transports, compiled here against the public interface alone.
#[path = "../src/transport"]
#[allow(unsafe_code, dead_code, unused_imports, clippy::wrong_self_convention)]
mod built_in {
    mod auto;
    mod mpi_collective;
    mod one_sided;
    mod shared;
    mod two_sided;

    pub const AGGREGATE: &(dyn commlayer::transport::Transport + Sync) = &shared::Aggregate;
}

#[test]
fn the_built_in_transports_need_only_the_public_interface() {
    strictly(4, |comm| {
        let comm = comm.with_nodes(2).unwrap();
        Suite::new(1).with_effort(1, 5).check_transport(&comm, built_in::AGGREGATE).unwrap();
    });
}

/// Plans with a function.
struct Planner<F>(&'static str, F);

impl<F: Fn(&Comm, &Route) -> Result<Box<dyn Exchange>>> Transport for Planner<F> {
    fn name(&self) -> String {
        self.0.into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        self.1(comm, route)
    }
}

#[test]
fn options_carry_a_registered_transport() {
    fn plan(comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        TransportKind::Persistent.transport().plan(comm, route)
    }
    assert_says(TransportKind::register(Planner("Shared", plan)), "no built-in one has");
    strictly(3, |comm| {
        let own = Options::new(TransportKind::register(Planner("mine", plan)).unwrap());
        assert_eq!(own, options("MINE"));
        let text = serde_json::to_string(&own).unwrap();
        assert_eq!(serde_json::from_str::<Options>(&text).unwrap(), own, "{text}");
        let (mut sum, mut one) = (Sum::new(&comm, SumAlgorithm::Ringsum, 1, own).unwrap(), [1.0]);
        sum.run(&mut one).unwrap();
        assert_eq!((one, &*sum.report().transport), ([3.0], "mine"));
    });
}

#[test]
#[allow(unsafe_code)]
fn a_window_of_the_users_gets_the_one_sided_transports() {
    // SAFETY: it is the communicator's own window.
    let source = unsafe { WindowSource::new("mine:put", |comm, ask| comm.window(ask), false) };
    let suite = Suite::new(2).with_effort(1, 5);
    strictly(2, |comm| suite.check_transport(&comm, &PutWithFlag(source)).unwrap());
}

/// Safe code can get at a built-in exchange, so that must not lend what a peer may be writing.
#[test]
fn soundness_a_built_in_exchange_refuses_calls_out_of_order() {
    for name in ["shared", "aggregate", "rma:signal", "rma:get", "rma:fence", "rma:pscw"] {
        let misuse = |comm: &Comm, route: &Route| {
            let mut exchange = options(name).transport.transport().plan(comm, route)?;
            assert_says(exchange.post(0), "out of order");
            assert_says(exchange.release(0), "out of order");
            let lend = AssertUnwindSafe(|| _ = exchange.buffers(None, Some(0)));
            assert!(catch_unwind(lend).is_err(), "{name} lent a round that had not arrived");
            Ok(exchange)
        };
        strictly(2, |comm| {
            let swap = Schedule::swap(1 - comm.rank(), 20);
            Plan::<u64>::with_transport(&comm, &swap, &Planner("misused", misuse)).unwrap();
        });
    }
}

#[test]
fn routes_that_do_not_fit_are_refused() {
    let one_sided_choice = |comm: &Comm, route: &Route| {
        TransportKind::Shared.transport().plan(comm, &route.with_peers(|peer| peer == 0))
    };
    strictly(2, |comm| {
        let (swap, transport) =
            (Schedule::swap(1 - comm.rank(), 1), Planner("odd", one_sided_choice));
        assert_says(Plan::<u8>::with_transport(&comm, &swap, &transport), "do not fit together");
    });
}

#[test]
fn requests_that_could_race_are_refused() {
    let mut requests = RequestSet::new(&Comm::solo()).unwrap();
    let buffer = requests.allocate(64).unwrap();
    let receive = requests.add(Call::Receive, (0, 0), buffer, 8..16).unwrap();
    assert_says(requests.add(Call::Receive, (0, 1), buffer, 0..9), "shares its bytes");
    assert_says(requests.add(Call::Send(Mode::Standard), (0, 0), buffer, 32..40), "with no send");
    assert_says(requests.add(Call::Receive, (0, 0), buffer, 60..65), "outside its buffer");
    assert_says(requests.add(Call::Receive, (1, 0), buffer, 0..8), "its peer a rank");
    requests.begin(receive).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| _ = requests.lend(None, Some(buffer)))).is_err());
}

#[test]
#[allow(unsafe_code)]
fn strict_windows_hold_puts_back_and_check_epochs() {
    let outcome = InProcess::new(1).strict(1).run(|comm| {
        let mut window = comm.window(WindowRequest::new(16, Synchronization::Active)).unwrap();
        let (from, to) = (window.memory().part(0, 8), window.memory().part(8, 8));
        // SAFETY: there is one rank, and an in-process window copies only inside these calls.
        unsafe {
            from.bytes_mut().fill(7);
            window.fence(Fence::First).and_then(|()| window.put(&from, 0, 8)).unwrap();
            assert_eq!(to.bytes(), [0; 8]);
            window.fence(Fence::Last).unwrap();
            assert_eq!(to.bytes(), [7; 8]);
            _ = window.put(&from, 0, 8);
        }
    });
    assert_says(outcome, "outside an epoch");
}

/// Small enough for Miri, whose race detector and weak memory then check every flag's ordering. It
/// has a payload in a notice, traded blocks and one-way slots, within a node and between two.
#[test]
fn soundness_ranks_never_race() {
    let names =
        ["shared", "aggregate", "rma:signal", "rma:get", "rma:fence", "rma:pscw", "p2p:simple"];
    let check = |comm: Comm| {
        let (comm, rank) = (comm.with_nodes(2)?, comm.rank());
        let mut round = commlayer::Round::new();
        let messages = [(0, 1, 8), (1, 0, 9), (0, 2, 7), (1, 2, 1), (2, 1, 2)];
        for (step, (from, to, len)) in messages.into_iter().enumerate() {
            round.send(step, to, if rank == from { len } else { 0 });
            round.receive(step, from, if rank == to { len } else { 0 });
        }
        let mut one_way = commlayer::Round::new();
        for (step, len) in [1, 7].into_iter().enumerate() {
            one_way.send(0, 1 - step, if rank == step { len } else { 0 });
            one_way.receive(0, step, if rank == 1 - step { len } else { 0 });
        }
        let schedule = Schedule::from_iter([round, one_way]);
        names.into_iter().try_for_each(|name| {
            let mut plan = Plan::<u64>::new(&comm, &schedule, options(name))?;
            (1..=6).try_for_each(|turn| {
                let holds =
                    |inbox: &commlayer::Inbox<u64>| inbox.iter().flatten().all(|&v| v == turn);
                plan.start(|outbox| outbox.iter_mut().for_each(|message| message.fill(turn)))?;
                plan.advance(|inbox, outbox| {
                    outbox.iter_mut().for_each(|message| message.fill(turn));
                    assert!(holds(inbox), "{name}");
                })?;
                plan.finish(|inbox| assert!(holds(inbox), "{name}"))
            })
        })
    };
    InProcess::new(3).try_run(check).unwrap();
}
