//! The start from observed winds: rank 0 reads and analyses one level at a time.

use std::sync::{Arc, Mutex, PoisonError};

use spectral::cases::observed_parameters;
use spectral::{Model, Parameters, Problem};

use super::physics::fill;
use super::{Origin, file_names};
use crate::workloads::prelude::*;
use halospec::io::Levels;
use halospec::io::input::{Input, Request};

/// Opens the files that `config` names, once for all the combinations of a sweep.
fn open(config: &Config) -> Result<Arc<Input>> {
    static OPENED: Mutex<Vec<(Request, Arc<Input>)>> = Mutex::new(Vec::new());
    let height = config.optional::<String>("height")?.map(|height| height == "file");
    let request = Request {
        initial: config.list("initial").into_iter().map(Into::into).collect(),
        orography: config.optional("orography")?,
        variables: config.list("variable"),
        time: config.optional("time")?,
        time_index: config.optional("time-index")?.unwrap_or(0),
        level: config.optional("level")?,
        height: height.or(config.has("depth").then_some(false)),
    };
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, input)) = opened.iter().find(|(known, _)| *known == request) {
        return Ok(Arc::clone(input));
    }
    let input = Arc::new(Input::open(&request).map_err(Error::Input)?);
    // Resolving sets `height`, and set-up asks again with that.
    opened.push((
        Request { height: Some(input.has_height()), ..request.clone() },
        Arc::clone(&input),
    ));
    opened.push((request, Arc::clone(&input)));
    Ok(input)
}

/// Checks the files against the problem, and gives parameters that are stable for their winds.
pub fn resolve(config: &mut Config) -> Result<Parameters> {
    let input = open(config)?;
    let levels = input.levels.values.len();
    fill(config, "problem", format!("T42L{levels}"));
    let problem: Problem = config.by_name("problem")?;
    if levels > 1 && levels != problem.levels() {
        return Err(Error::input(format!(
            "problem: the winds in {} have {levels} levels, and {problem} has {}; use \
             T{}L{levels}, or pick one with --level",
            file_names(&config.list("initial")),
            problem.levels(),
            problem.truncation()
        )));
    }
    if !config.has("time") {
        fill(config, "time-index", 0);
    }
    if input.has_height() {
        config.set("height", "file");
        config.reset(&["depth"]);
    } else {
        config.set("height", "balanced");
        fill(config, "depth", 10_000);
    }
    Ok(observed_parameters(problem.truncation(), input.speed))
}

/// Collective: sets the model's state, and says what was read.
pub fn load(config: &Config, context: &Context, model: &mut Model) -> Result<Origin> {
    let (comm, problem) = (&context.comm, model.transform().problem());
    let input = comm.agree((comm.rank() == 0).then(|| open(config)).transpose())?;
    let mut analysis = share(comm, input.as_ref().map(|input| input.analysis(problem)))?;
    let file_levels = comm.broadcast_value(0, input.as_ref().map(|input| &input.levels))?;
    let mut state = None;
    for level in 0..problem.levels() {
        if level < file_levels.values.len() {
            state = share(comm, analysis.as_mut().map(|analysis| analysis.level(level)))?;
        }
        model.import_level(0, level, state.as_ref())?;
    }
    analysis.iter().flat_map(|analysis| analysis.report()).for_each(|line| context.say(line));
    if let Some(depth) = config.optional::<f64>("depth")? {
        model.balance(depth)?;
        context.say(format!("the height is in balance with the winds, with a mean of {depth} m"));
    }
    for level in 0..file_levels.values.len() {
        let fault = lowest_depth(model, level)?.filter(|(depth, _)| *depth <= 0.0);
        let refusal = fault
            .zip(input.as_ref())
            .map(|((depth, place), input)| input.surface_too_low(-depth, &place));
        share::<()>(comm, refusal.map(Err))?;
    }
    // Copies of one level cannot share its value, because a coordinate must be monotonic.
    let is_copied = file_levels.values.len() < problem.levels();
    let levels = if is_copied { Levels::numbered(problem.levels()) } else { file_levels };
    let start =
        comm.broadcast_value(0, input.map(|input| input.start.unwrap_or_default()).as_ref())?;
    Ok(Origin {
        name: file_names(&config.list("initial")),
        levels,
        start,
        id: None,
        inherited: Default::default(),
    })
}

/// Collective: keeps rank 0's value there, and gives its complaint to every rank.
fn share<T>(comm: &Comm, result: Option<std::result::Result<T, String>>) -> Result<Option<T>> {
    comm.agree(result.transpose().map_err(Error::Input))
}

/// Collective: gives rank 0 the smallest depth of a level, and where that is.
fn lowest_depth(model: &mut Model, level: usize) -> Result<Option<(f64, String)>> {
    let Some(fields) = model.gather_level(0, level)? else { return Ok(None) };
    let (depths, grid) = (fields.height - fields.orography, model.transform().grid());
    Ok(depths.indexed_iter().min_by(|a, b| a.1.total_cmp(b.1)).map(|((row, column), &depth)| {
        let (lon, lat) =
            (grid.longitudes()[column].to_degrees(), grid.latitudes()[row].to_degrees());
        (depth, format!("{lon:.0}E {:.0}{}", lat.abs(), if lat < 0.0 { 'S' } else { 'N' }))
    }))
}
