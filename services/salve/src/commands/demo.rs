//! `salve demo`: a simulated fleet on the real planner, journal and console.

use std::fmt::Display;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use clap::Args;
use salve_bus::Bus;
use salve_console::{Access, Console, Tokens};
use salve_planner::{Clock, FeedBody, Handle, Options, Planner, ReplayOptions};
use salve_proto::{Decision, Span, Timestamp};
use salve_sim::demo::{self, LENGTH};
use tokio_util::sync::CancellationToken;

use super::replay;
use crate::failure::{Exit, Failure, Result};
use crate::flags::{OutputFlag, values};
use crate::output::story::{self, Story};
use crate::output::{Format, Terminal, remark};
use crate::serve::hub::{DEFAULT_ADDRESS, spawn_planner};
use crate::serve::probes::Listener;
use crate::serve::process::Services;

const FLEET: &str = "demo";

#[derive(Args)]
pub struct Demo {
    /// Serve the console on this loopback address [default: 127.0.0.1:7258, or else a free port]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    listen: Option<SocketAddr>,
    /// Keep the journal in this new folder [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Simulated seconds in each real one
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=200))]
    speed: u32,
    /// After the script, keep the fleet and the console running until Ctrl-C
    #[arg(long)]
    keep_serving: bool,
    #[command(flatten)]
    output: OutputFlag,
}

impl Demo {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        // Simulated records must never join a real journal.
        if let Some(folder) = self.data_dir.as_deref().filter(|folder| has_files(folder)) {
            return Err(Failure::unusable("the demo needs a new or empty folder").about(folder.display()));
        }
        let (listener, scratch) = (self.listener()?, tempfile::tempdir()?);
        tokio::runtime::Runtime::new()?.block_on(self.serve(listener, scratch.path(), terminal))
    }

    fn listener(&self) -> Result<Listener> {
        let usual: SocketAddr = DEFAULT_ADDRESS.parse().map_err(Failure::failed)?;
        match self.listen {
            Some(address) if address.ip().is_loopback() => Listener::bind(address, None),
            Some(address) => {
                Err(Failure::unusable(format!("--listen {address}: the demo serves loopback only")))
            }
            None => Listener::bind(usual, None).or_else(|_| Listener::bind((usual.ip(), 0).into(), None)),
        }
    }

    async fn serve(&self, listener: Listener, scratch: &Path, terminal: &mut Terminal) -> Result<Exit> {
        let (mut services, bus, began) = (Services::new("salve-demo")?, Bus::in_process(), Arc::default());
        let (clock, stop) = (hurrying_clock(self.speed, Arc::clone(&began)), services.stop.clone());
        let data_dir = self.data_dir.clone().unwrap_or_else(|| scratch.join("journal"));
        let options =
            Options { data_dir, fleet: FLEET.into(), opening: demo::opening(), ..Default::default() };
        let planner = spawn_planner(
            Planner::start_with_clock(bus.clone(), options, clock.clone()).await?,
            &mut services,
        );
        let (tokens, secret) = visitor_token(scratch)?;
        let console =
            Console { planner: planner.clone(), fleet: FLEET.into(), tokens: Some(tokens), simulated: true };
        services.routes = console.routes(stop.clone());
        let address = format!("{}/#token={secret}", listener.url());
        let services = tokio::spawn(services.run(Some(listener)));

        let speed = self.speed;
        let about =
            format!("The fleet is simulated, at {speed} times real speed. Planner and journal are real.");
        self.say(terminal, about);
        self.point_to("The console is at", &address, terminal);
        let show = async {
            let mut fleet = demo::Demo::new(&bus, clock.clone()).await?;
            began.get_or_init(Instant::now);
            let (start, history) = (clock(), || planner.history());
            let mut story = Story::new(start);
            let script = async {
                let person = stop.run_until_cancelled(demo::play_person(&planner, &clock, start));
                let (played, asked) = tokio::join!(fleet.play(&stop), person);
                asked.transpose().or_else(|error| if stop.is_cancelled() { Ok(None) } else { Err(error) })?;
                Ok(played?)
            };
            self.say(terminal, "");
            let seen = self.narrate(script, &planner, 0, &mut story, &stop, terminal).await?;
            self.say(terminal, "");
            self.say(terminal, story::summary(&history().report(None, None, &mut |_, _| {})?));
            let replayed = history().replay(&ReplayOptions::default(), &mut |_, _| {})?;
            for line in replay::describe(&replayed) {
                self.say(terminal, line);
            }
            if self.keep_serving && !stop.is_cancelled() {
                self.point_to("The simulated fleet goes on at real speed until Ctrl-C:", &address, terminal);
                let lingering = async { Ok(fleet.linger(&stop).await?) };
                self.narrate(lingering, &planner, seen, &mut story, &stop, terminal).await?;
            } else if !stop.is_cancelled() {
                self.say(
                    terminal,
                    "To look around in the console afterwards, run `salve demo --keep-serving`.",
                );
            }
            Ok(replay::exit(&replayed))
        };
        let shown = show.await;
        stop.cancel();
        services.await.map_err(Failure::failed)??;
        shown
    }

    /// Prints the decisions after `seen` while the fleet runs, and returns the position of the last.
    async fn narrate(
        &self,
        fleet: impl Future<Output = Result<()>>,
        planner: &Handle,
        mut seen: u64,
        story: &mut Story,
        stop: &CancellationToken,
        terminal: &mut Terminal,
    ) -> Result<u64> {
        let mut print = |decision: Decision| {
            match self.output.format {
                Format::Table => story.tell(&decision, terminal),
                Format::Json => terminal.json(&decision),
            }
            terminal.show();
            if terminal.is_closed() {
                stop.cancel();
            }
            decision.seq
        };
        let mut feed = planner.follow(Some(seen));
        tokio::pin!(fleet);
        loop {
            tokio::select! {
                ended = &mut fleet => break ended?,
                Some(event) = feed.next() => if let FeedBody::Decision(decision) = event?.body {
                    seen = print(decision);
                },
            }
        }
        for decision in planner.history().decisions(seen) {
            seen = print(decision?);
        }
        Ok(seen)
    }

    /// With `-o json`, standard output holds decisions only.
    fn say(&self, terminal: &mut Terminal, text: impl Display) {
        match self.output.format {
            Format::Table => terminal.paragraph(text),
            Format::Json => remark(text),
        }
        terminal.show();
    }

    /// An address is never broken, so that it can be clicked.
    fn point_to(&self, words: &str, address: &str, terminal: &mut Terminal) {
        match self.output.format {
            Format::Table => {
                terminal.paragraph(words);
                terminal.line(address);
                terminal.show();
            }
            Format::Json => remark(format_args!("{words} {address}")),
        }
    }
}

fn has_files(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

fn visitor_token(scratch: &Path) -> Result<(Tokens, String)> {
    let line = Tokens::new_line("visitor", Access::Write).map_err(Failure::failed)?;
    let mut file = tempfile::NamedTempFile::new_in(scratch)?;
    std::io::Write::write_all(&mut file, line.as_bytes())?;
    let path = file.into_temp_path().keep().map_err(Failure::failed)?;
    let secret = line.rsplit(' ').next().unwrap_or_default().to_owned();
    Ok((Tokens::read(&path).map_err(Failure::failed)?, secret))
}

/// Starts in the past and, once the script has begun, runs fast until it meets the real time at the script's end.
fn hurrying_clock(speed: u32, began: Arc<OnceLock<Instant>>) -> Clock {
    let head_start = Duration::from(LENGTH) / speed * (speed - 1);
    Arc::new(move || {
        let gained = began.get().map_or(Duration::ZERO, |began| began.elapsed().saturating_mul(speed - 1));
        Timestamp::now() - Span::from(head_start.saturating_sub(gained))
    })
}
